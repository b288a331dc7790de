# The protocol of docs/protocol.md. Each of `functions` takes the model and a list of sequences.

unsupported <- function(reason) stop(errorCondition(reason, class = "unsupported"))

serve <- function(functions, ...) {
  send <- function(message) {
    cat(jsonlite::toJSON(message, auto_unbox = TRUE, digits = I(17)), "\n", sep = "")
    flush(stdout())
  }
  send(list(protocol = 1, functions = names(functions), precision = "float64", first_state = 1, ...))
  input <- file("stdin", "r")
  while (length(line <- readLines(input, n = 1))) {
    request <- jsonlite::fromJSON(line, simplifyDataFrame = FALSE)
    sequences <- lapply(request$sequences, function(sequence) sequence$x)
    reply <- tryCatch(
      list(result = suppressWarnings(functions[[request[["function"]]]](request$model, sequences))),
      unsupported = function(e) list(unsupported = conditionMessage(e)),
      error = function(e) list(error = conditionMessage(e))
    )
    send(c(id = request$id, reply))
  }
}
