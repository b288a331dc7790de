# R's depmixS4 through its public calls:  hmmlab check --command "Rscript depmixS4.R"
# Links are the identity, so that zeros are exact and no update needs a numerical optimiser.
suppressPackageStartupMessages(library(depmixS4))

response <- function(y, family, pstart) GLMresponse(y ~ 1, data = list(y = y), family = family, pstart = pstart)
by_state <- function(states, f) do.call(rbind, lapply(states, f))
first_parameter <- function(responses) sapply(responses, function(r) getpars(r)[[1]])

# For each family: the responses of state i to the T x D observations, and the emissions that fitted responses hold.
FAMILIES <- list(
  categorical = list(
    responses = function(e, i, x) {
      if (ncol(e$probs) == 1) unsupported("a multinomial response needs two symbols")
      indicators <- diag(ncol(e$probs))[x[, 1] + 1, , drop = FALSE]
      list(response(indicators, multinomial("identity"), e$probs[i, ]))
    },
    emissions = function(states) list(probs = by_state(states, function(r) getpars(r[[1]])))
  ),
  multinomial = list(
    responses = function(e, i, x) {
      if (anyNA(x)) unsupported("a multinomial response of several trials takes no missing values")
      list(response(x, multinomial("identity"), e$probs[i, ]))
    },
    emissions = function(states) list(probs = by_state(states, function(r) getpars(r[[1]])))
  ),
  bernoulli = list(
    responses = function(e, i, x) {
      lapply(seq_len(ncol(x)), function(d) {
        p <- as.matrix(e$probs)[i, d]
        response(cbind(x[, d], 1 - x[, d]), multinomial("identity"), c(p, 1 - p))
      })
    },
    emissions = function(states) list(probs = by_state(states, first_parameter))
  ),
  poisson = list(
    responses = function(e, i, x) {
      lapply(seq_len(ncol(x)), function(d) response(x[, d], poisson("identity"), as.matrix(e$rates)[i, d]))
    },
    emissions = function(states) list(rates = by_state(states, first_parameter))
  ),
  gaussian = list(
    responses = function(e, i, x) {
      lapply(seq_len(ncol(x)), function(d) {
        response(x[, d], gaussian(), c(as.matrix(e$means)[i, d], sqrt(as.matrix(e$variances)[i, d])))
      })
    },
    emissions = function(states) {
      variances <- by_state(states, function(responses) sapply(responses, function(r) getpars(r)[[2]]^2))
      list(means = by_state(states, first_parameter), variances = variances)
    }
  ),
  "multivariate-gaussian" = list(
    responses = function(e, i, x) {
      if (ncol(x) == 1) unsupported("MVNresponse is for two features or more")
      if (any(rowMeans(is.na(x)) %% 1 > 0)) unsupported("MVNresponse drops a step that lacks any of its features")
      covariance <- as.matrix(e$covariances[i, , ])
      list(MVNresponse(y ~ 1, list(y = x), c(e$means[i, ], covariance[lower.tri(covariance, diag = TRUE)])))
    },
    emissions = function(states) {
      size <- ncol(predict(states[[1]][[1]]))
      covariance <- function(r) {
        lower <- matrix(0, size, size)
        lower[lower.tri(lower, diag = TRUE)] <- getpars(r[[1]])[-seq_len(size)]
        lower + t(lower * lower.tri(lower))
      }
      list(means = by_state(states, function(r) getpars(r[[1]])[seq_len(size)]), covariances = lapply(states, covariance))
    }
  )
)

as_depmix <- function(model, sequences) {
  x <- do.call(rbind, lapply(sequences, function(x) as.matrix(x) + 0))
  states <- seq_along(model$start)
  probabilities <- function(pstart, rows) {
    transInit(~1, length(states), data.frame(row = seq_len(rows)), multinomial("identity"), pstart)
  }
  makeDepmix(
    response = lapply(states, function(i) FAMILIES[[model$emissions$family]]$responses(model$emissions, i, x)),
    transition = lapply(states, function(i) probabilities(model$transitions[i, ], 1)),
    prior = probabilities(model$start, length(sequences)),
    ntimes = sapply(sequences, NROW)
  )
}

by_sequence <- function(rows, sequences) {
  owner <- rep(seq_along(sequences), sapply(sequences, NROW))
  lapply(seq_along(sequences), function(n) unname(as.matrix(rows))[owner == n, , drop = FALSE])
}

# The model is built before each call, since a generic function would turn `unsupported` into an error of its own.
log_likelihood <- function(model, sequences) {
  lapply(sequences, function(x) {
    hmm <- as_depmix(model, list(x))
    as.numeric(logLik(hmm))
  })
}

posteriors <- function(model, sequences) {
  hmm <- as_depmix(model, sequences)
  by_sequence(forwardbackward(hmm)$gamma, sequences)
}

best_paths <- function(model, sequences) by_sequence(viterbi(as_depmix(model, sequences))$state, sequences)

em_step <- function(model, sequences) {
  # Slow is not wrong. `fit` ends by growing a dense matrix of constraints row by row, in time of the order of K^4.
  if (length(model$start) > 100) unsupported("not asked, since fit is slow on so many states")
  if (any(model$emissions$rates == 0)) unsupported("glm.fit cannot start from a rate of 0")
  hmm <- as_depmix(model, sequences)
  fitted <- fit(hmm, emcontrol = em.control(maxit = 0, random.start = FALSE)) # It counts updates from 0.
  states <- seq_along(model$start)
  responses <- lapply(states, function(i) lapply(seq_len(nresp(fitted)), function(d) getmodel(fitted, "response", i, d)))
  list(
    start = unname(getpars(getmodel(fitted, "prior"))),
    transitions = by_state(states, function(i) getpars(getmodel(fitted, "transition", i))),
    emissions = FAMILIES[[model$emissions$family]]$emissions(responses)
  )
}

FUNCTIONS <- list(log_likelihood = log_likelihood, posteriors = posteriors, viterbi = best_paths, em_step = em_step)

# serve.R lies beside this file, in whose path Rscript spells a space as ~+~.
path <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE)
source(file.path(dirname(path), "serve.R"))
serve(FUNCTIONS, families = c(names(FAMILIES), "diagonal-gaussian", "multivariate-poisson"), missing_values = TRUE)
