# mlogit on Swissmetro. It is timed as measure.py times the Python packages.

suppressPackageStartupMessages(library(mlogit))

nested <- function(frame) {
  indexed <- dfidx(frame, idx = c("case", "alt"))
  # mlogit wants every alternative in a nest, and a scale for a nest of one is not identified.
  fit <- mlogit(
    chosen ~ time + cost, indexed, reflevel = "sm",
    nests = list(existing = c("train", "car"), future = "sm"), un.nest.el = TRUE
  )
  stopifnot(any(is.finite(sqrt(diag(vcov(fit))))))
  as.numeric(logLik(fit))
}

peak <- function() {
  1024 * as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
}

args <- commandArgs(trailingOnly = TRUE)
fit <- get(args[1])
frame <- read.csv("frame.csv")

linux <- file.exists("/proc/self/clear_refs")
invisible(gc())
if (linux) {
  cat("5", file = "/proc/self/clear_refs")
  before <- peak()
}
first <- system.time(objective <- fit(frame))[["elapsed"]]
memory <- if (linux) sprintf("%.0f", peak() - before) else "null"
later <- c()
while (length(later) < as.numeric(args[2]) && sum(later) < as.numeric(args[3])) {
  later <- c(later, system.time(fit(frame))[["elapsed"]])
}

writeLines(sprintf(
  '{"version": "%s", "seconds": [%s], "memory": %s, "objective": %.6f}',
  packageVersion("mlogit"), toString(c(first, later)), memory, objective
), "result.json")
