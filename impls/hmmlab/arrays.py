"""Names for array types."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Arguments of compiled kernels: (element, dimensions, layout, read-only). Layout "A" allows any strides.
Vector = Annotated[Floats, ("float64", 1, "C", True)]
Matrix = Annotated[Floats, ("float64", 2, "C", True)]
Cube = Annotated[Floats, ("float64", 3, "C", True)]
Indices = Annotated[Ints, ("intp", 1, "C", True)]
IndexCube = Annotated[Ints, ("intp", 3, "C", True)]
StridedMatrix = Annotated[Floats, ("float64", 2, "A", True)]
StridedIndices = Annotated[Ints, ("intp", 1, "A", True)]
OutVector = Annotated[Floats, ("float64", 1, "C", False)]
OutMatrix = Annotated[Floats, ("float64", 2, "C", False)]
OutCube = Annotated[Floats, ("float64", 3, "C", False)]
OutIndices = Annotated[Ints, ("intp", 1, "C", False)]
OutIndexCube = Annotated[Ints, ("intp", 3, "C", False)]
OutStridedMatrix = Annotated[Floats, ("float64", 2, "A", False)]
OutStridedIndices = Annotated[Ints, ("intp", 1, "A", False)]
