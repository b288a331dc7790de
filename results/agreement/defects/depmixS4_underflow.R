# `logLik` is NaN, and `fit` and `viterbi` stop, if an observation is very unlikely or impossible in every state. Once a
# state has fallen 745 nats behind and then recovers, `logLik` and `viterbi` are silently wrong.
#
# Cause: the recursions multiply densities and rescale them, so what underflows is 0 for good, and a step's sum of 0 is
# divided by. Recursions on logs would mend both.
#
# When: an outlier of 39 standard deviations, or some hundreds of responses; left-to-right and change-point models, on
# data that return to a state.
#
# Seen in depmixS4 1.5-1. Exits with status 1 while the defect lasts.
suppressPackageStartupMessages(library(depmixS4))

score <- function(x) {
  model <- depmix(
    x ~ 1, data.frame(x), nstates = 2, instart = c(1, 0), trstart = c(0.9, 0.1, 0, 1), respstart = c(0, 1, 10, 1)
  )
  as.numeric(logLik(model))
}

# The chain goes from state 1 to state 2 and never back, so a path is settled by its number of steps in state 1.
exact <- function(x) {
  paths <- sapply(seq_along(x), function(n) {
    chain <- (n - 1) * log(0.9) + if (n < length(x)) log(0.1) else 0
    chain + sum(dnorm(x, ifelse(seq_along(x) <= n, 0, 10), log = TRUE))
  })
  max(paths) + log(sum(exp(paths - max(paths))))
}

sequences <- list(outlier = c(0, 10, 50, 10), lost_state = c(0, rep(20, 6), rep(-10, 7)))
expected <- sapply(sequences, exact)
got <- sapply(sequences, score)
cat("expected: log-likelihoods of", expected, "\n")
cat("got:", got, "\n")
quit(status = if (isTRUE(all.equal(got, expected))) 0 else 1)
