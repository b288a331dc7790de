# Forward-backward and Viterbi in log space, for:  hmmlab check --command "Rscript examples/hmm.R"
# Each function takes the logs of start (K) and transitions (K x K), and the T x K table of log-likelihoods.
library(jsonlite)

log_sum <- function(v) if (max(v) == -Inf) -Inf else max(v) + log(sum(exp(v - max(v))))

forward <- function(start, transitions, table, combine = log_sum) {
  alpha <- table
  alpha[1, ] <- start + table[1, ]
  for (t in seq_len(nrow(table))[-1]) alpha[t, ] <- apply(alpha[t - 1, ] + transitions, 2, combine) + table[t, ]
  alpha
}

log_likelihood <- function(start, transitions, table) log_sum(forward(start, transitions, table)[nrow(table), ])

posteriors <- function(start, transitions, table) {
  beta <- matrix(0, nrow(table), ncol(table))
  for (t in rev(seq_len(nrow(table) - 1))) {
    beta[t, ] <- apply(t(transitions) + table[t + 1, ] + beta[t + 1, ], 2, log_sum)
  }
  joint <- forward(start, transitions, table) + beta
  exp(joint - apply(joint, 1, log_sum))
}

viterbi <- function(start, transitions, table) {
  delta <- forward(start, transitions, table, max)
  path <- rep(which.max(delta[nrow(table), ]), nrow(table))
  for (t in rev(seq_len(nrow(table) - 1))) path[t] <- which.max(delta[t, ] + transitions[, path[t + 1]])
  path
}

# The protocol. Without digits = I(17), jsonlite would round to 4 digits.
send <- function(message) {
  cat(toJSON(message, auto_unbox = TRUE, digits = I(17)), "\n", sep = "")
  flush(stdout())
}

functions <- list(log_likelihood = log_likelihood, posteriors = posteriors, viterbi = viterbi)
send(list(protocol = 1, functions = names(functions), log_emissions = TRUE, first_state = 1))
input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  request <- fromJSON(line, simplifyDataFrame = FALSE)
  answer <- function(sequence) {
    functions[[request[["function"]]]](log(request$model$start), log(request$model$transitions), sequence$log_emissions)
  }
  reply <- tryCatch(list(result = lapply(request$sequences, answer)), error = function(e) list(error = conditionMessage(e)))
  send(c(id = request$id, reply))
}
