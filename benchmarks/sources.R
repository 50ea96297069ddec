# Bayes factors by Stan and bridge sampling, on sufficient statistics. Run by sources.py.
library(rstan)
library(bridgesampling)

arguments <- commandArgs(trailingOnly = TRUE)
unknown <- arguments[1] == "unknown"
alpha <- as.numeric(arguments[-1])
code <- paste(
  "data { int p; int n; vector[p] logs; vector[p] alpha; }",
  "parameters { simplex[p] theta;", if (unknown) "real<lower=0> kappa;", "}",
  "model {", if (unknown) "target += gamma_lpdf(kappa | 4, 0.02);" else "real kappa = 1;",
  "target += dirichlet_lpdf(theta | alpha) + kappa * dot_product(theta, logs)",
  "  + n * (lgamma(kappa) - sum(lgamma(kappa * theta))); }\n"
)
model <- stan_model(model_code = code, boost_lib = "/usr/include")

evidence <- function(items) {
  data <- list(p = ncol(items), n = nrow(items), logs = colSums(log(items)), alpha = alpha)
  bridge_sampler(sampling(model, data, refresh = 0), silent = TRUE)$logml
}

reference <- read.csv("reference.csv")
questioned <- read.csv("questioned.csv")
results <- sapply(unique(reference$source), function(source) {
  first <- reference[reference$source == source, -1]
  second <- questioned[questioned$source == source, -1]
  time <- system.time(value <- evidence(rbind(first, second)) - evidence(first) - evidence(second))
  c(time[["elapsed"]], value)
})
write.table(t(results), "results.txt", row.names = FALSE, col.names = FALSE)
