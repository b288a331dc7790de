# `Viterbi` stops with "Problems With Underflow" if some state cannot be the last, though a best path exists.
#
# Cause: it tests `any(nu[n, ] == -Inf)`. `all` would say that there is no path.
#
# When: zeros in the model: a state that the chain cannot reach in time, or that cannot emit the last observation.
#
# Seen in HiddenMarkov 1.8-14. Exits with status 1 while the defect lasts.
library(HiddenMarkov)

# A rate of 0 gives only counts of 0.
model <- dthmm(c(0, 0, 9), matrix(0.5, 2, 2), c(0.5, 0.5), "pois", list(lambda = c(0, 9)))

expected <- c(1, 1, 2) # All transitions are equally likely, so each step goes to the state that suits it best.
got <- tryCatch(Viterbi(model), error = conditionMessage)
cat("expected: the path", expected, "\n")
cat("got:", got, "\n")
quit(status = if (isTRUE(all.equal(got, expected))) 0 else 1)
