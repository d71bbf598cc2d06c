# Counts the primes up to a million, of which there are 78,498, and finds the widest gap between two.
#
#   sheaf run -f primes.yaml && cat primes.txt
version: 1

jobs:
  # Fan out: ten tasks factor 100,000 numbers each.
  factor:
    range: 0-9
    command: seq $(({} * 100000 + 1)) $((({} + 1) * 100000)) | factor > factors-{}.txt
    output: factors-{}.txt

  # Task by task: each starts once its own part is factored, and gets only that file.
  sieve:
    after-each: factor
    input-from: factor
    command: awk 'NF == 2 { print $2 }' factors-{}.txt > primes-{}.txt
    output: primes-{}.txt

  # Fan in: one task gets all ten lists. No job takes its output, so that is delivered.
  report:
    input-from: sieve
    command: |
      sort -n primes-*.txt | awk '
        NR > 1 && $1 - last > gap { gap = $1 - last; start = last }
        { last = $1 }
        END { print NR " primes; the widest gap is " gap ", after " start }
      ' | tee primes.txt
    output: primes.txt
