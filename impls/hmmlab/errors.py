"""The errors that hmmlab raises."""


class HMMError(ValueError):
    """Bad input. The message names the argument and, for data, the sequence and step."""


class UnsupportedError(HMMError):
    """A backend cannot do what was asked of it."""


class MissingBackendError(UnsupportedError):
    """A backend's library is not installed. The message holds the install line."""


class SumError(HMMError):
    """Probabilities that must sum to 1, and sum to `total`."""

    def __init__(self, message: str, total: float = 0.0) -> None:
        super().__init__(message)
        self.total = total


class InvalidModelError(HMMError):
    """A backend's update gave parameters that are no model, such as NaN or a row of zeros."""


class ObservationError(HMMError):
    """One bad observation, at `step` of `sequence` (both from 0)."""

    def __init__(self, cause: str, step: int, sequence: int = 0) -> None:
        super().__init__(cause, step, sequence)
        self.cause, self.step, self.sequence = cause, step, sequence

    def __str__(self) -> str:
        return f"x: sequence {self.sequence}, step {self.step}: {self.cause}"


class ImpossibleSequenceError(ObservationError):
    """The data have probability 0, so they cannot be decoded, smoothed or fitted.

    Engines raise it bare; the public functions find the place.
    """

    def __init__(self, cause: str = "", step: int = 0, sequence: int = 0) -> None:
        super().__init__(cause, step, sequence)

    def __str__(self) -> str:
        return f"{super().__str__()}, so the sequence has probability 0" if self.cause else "data of probability 0"
