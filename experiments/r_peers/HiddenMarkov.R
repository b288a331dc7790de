# R's HiddenMarkov through its public calls:  hmmlab check --command "Rscript HiddenMarkov.R"
# Of our families it has the normal and the Poisson, for one feature. Any other would need densities written here.
library(HiddenMarkov)

as_dthmm <- function(model, x) {
  emissions <- model$emissions
  if (emissions$family == "poisson") {
    dthmm(x, model$transitions, model$start, "pois", list(lambda = emissions$rates))
  } else {
    dthmm(x, model$transitions, model$start, "norm", list(mean = emissions$means, sd = sqrt(emissions$variances)))
  }
}

em_step <- function(model, sequences) {
  if (length(sequences) > 1) unsupported("BaumWelch fits a dthmm to one sequence")
  fitted <- BaumWelch(as_dthmm(model, sequences[[1]]), bwcontrol(maxiter = 1, prt = FALSE))
  pm <- fitted$pm
  emissions <- if (fitted$distn == "pois") list(rates = pm$lambda) else list(means = pm$mean, variances = pm$sd^2)
  list(start = fitted$delta, transitions = fitted$Pi, emissions = emissions)
}

each <- function(answer) function(model, sequences) lapply(sequences, function(x) answer(as_dthmm(model, x)))

FUNCTIONS <- list(
  log_likelihood = each(logLik),
  posteriors = each(function(hmm) with(hmm, Estep(x, Pi, delta, distn, pm)$u)),
  viterbi = each(Viterbi),
  em_step = em_step
)

# serve.R lies beside this file, in whose path Rscript spells a space as ~+~.
path <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE)
source(file.path(dirname(path), "serve.R"))
serve(FUNCTIONS, families = c("gaussian", "poisson"))
