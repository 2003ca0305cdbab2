# The fifteen tasks of R Benchmark 2.5, in base R, at sizes that suit the reference BLAS.
# Usage: Rscript rbench.R [PERCENT], where PERCENT (1 to 100) shrinks the data.

arguments <- commandArgs(trailingOnly = TRUE)
percent <- if (length(arguments) > 0) as.integer(arguments[[1]]) else 100L
stopifnot(length(arguments) <= 1, percent %in% 1:100)

elements <- function(full) ceiling(full * percent / 100)
side <- function(full) ceiling(full * sqrt(percent / 100))
random_matrix <- function(n) matrix(rnorm(n * n), n, n)
near <- function(a, b) max(abs(a - b)) <= 1e-6 * max(1, abs(b))

# Each task returns whether its result is right.
matrix_calculation <- list(
  reshape = function(n = 2 * side(1000)) {
    a <- random_matrix(n)
    b <- t(a)
    dim(b) <- c(n / 2, n * 2)
    t(b)[2, 1] == a[1, n / 2 + 1]
  },
  power = function(n = side(1200)) {
    a <- 1 + abs(random_matrix(n)) / 100
    near(log(a^1000), 1000 * log(a))
  },
  sort = function(n = elements(2e6)) {
    !is.unsorted(sort(rnorm(n), method = "quick"))
  },
  cross_product = function(n = side(600)) {
    a <- random_matrix(n)
    near(diag(crossprod(a)), colSums(a^2))
  },
  regression = function(n = side(600)) {
    a <- matrix(rnorm(2 * n * n), 2 * n, n)
    slopes <- rnorm(n)
    near(solve(crossprod(a), crossprod(a, a %*% slopes)), slopes)
  }
)

matrix_functions <- list(
  fft = function(n = nextn(elements(1.2e6))) {
    a <- rnorm(n)
    near(mean(Mod(fft(a))^2), sum(a^2))
  },
  eigenvalues = function(n = side(320)) {
    a <- random_matrix(n)
    near(sum(eigen(a, only.values = TRUE)$values), sum(diag(a)))
  },
  determinant = function(n = side(600)) {
    a <- random_matrix(n)
    near(determinant(2 * a)$modulus, determinant(a)$modulus + n * log(2))
  },
  cholesky = function(n = side(600)) {
    a <- crossprod(random_matrix(n)) + diag(n)
    near(colSums(chol(a)^2), diag(a))
  },
  inverse = function(n = side(500)) {
    a <- random_matrix(n)
    x <- rnorm(n)
    near(solve(a) %*% (a %*% x), x)
  }
)

programming <- list(
  fibonacci = function(n = elements(1e6)) {
    phi <- (1 + sqrt(5)) / 2
    fibonacci <- function(k) (phi^k - (-phi)^(-k)) / sqrt(5)
    k <- floor(runif(n) * 1000)
    near((fibonacci(k) + fibonacci(k + 1)) / fibonacci(k + 2), 1)
  },
  hilbert = function(n = side(3000)) {
    a <- 1 / (outer(seq_len(n), seq_len(n), "+") - 1)
    near(diag(a), 1 / (2 * seq_len(n) - 1))
  },
  gcd = function(n = elements(4e5)) {
    gcd <- function(x, y) {
      going <- y > 0
      if (any(going)) x[going] <- gcd(y[going], x[going] %% y[going])
      x
    }
    a <- sample(1000, n, replace = TRUE)
    b <- sample(1000, n, replace = TRUE)
    divisor <- gcd(a, b)
    all(a %% divisor == 0, b %% divisor == 0, gcd(a / divisor, b / divisor) == 1)
  },
  toeplitz = function(n = side(500)) {
    a <- matrix(0, n, n)
    for (i in seq_len(n)) {
      for (j in seq_len(n)) a[i, j] <- abs(i - j) + 1
    }
    all(a == toeplitz(seq_len(n)))
  },
  # Escoufier's method: add, one at a time, the column that best represents the whole table.
  escoufier = function(n = side(45)) {
    a <- abs(random_matrix(n))
    whole <- sum(cor(a)^2)
    likeness <- function(columns) {
      part <- a[, columns, drop = FALSE]
      sum(cor(a, part)^2) / sqrt(whole * sum(cor(part)^2))
    }
    chosen <- integer()
    while (length(chosen) < n) {
      left <- setdiff(seq_len(n), chosen)
      scores <- vapply(left, function(column) likeness(c(chosen, column)), numeric(1))
      chosen <- c(chosen, left[which.max(scores)])
    }
    near(max(scores), 1)
  }
)

set.seed(1)
tasks <- c(matrix_calculation, matrix_functions, programming)
for (name in names(tasks)) {
  # As in the original, each task starts with the garbage of the last one collected.
  invisible(gc())
  if (!tasks[[name]]()) stop("wrong result in ", name)
}
cat("rbench:", length(tasks), "tasks right\n")
