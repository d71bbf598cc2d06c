#!/bin/sh
# Searches a generated DNA database with BLAST, one query a task, and checks that the hits
# are those of a sequential run. It needs sheaf, and BLAST+ here and on the workers (on
# Debian, ncbi-blast+). Its files go into the current directory.
#
# Usage: run.sh [SEQUENCES [QUERIES]]
set -eu
sequences=${1:-20000}
queries=${2:-100}

# The database is random sequences of 1,000 bases. Each query is a stretch of one of them
# with a few bases changed, so that it has a hit.
rm -rf db queries
mkdir db queries
awk -v sequences="$sequences" -v queries="$queries" '
function base() { return substr("ACGT", 1 + int(4 * rand()), 1) }
BEGIN {
  srand(1)
  for (i = 0; i < 4096; i++) words[i] = base() base() base() base() base() base() base() base() base() base()
  for (s = 1; s <= sequences; s++) {
    sequence = ""
    for (i = 0; i < 100; i++) sequence = sequence words[int(4096 * rand())]
    print ">s" s "\n" sequence
    if (s * queries < (q + 1) * sequences) continue
    query = ""
    for (i = 300; i < 600; i++) query = query (rand() < 0.03 ? base() : substr(sequence, i, 1))
    file = sprintf("queries/%04d.fa", ++q)
    print ">q" q "\n" query > file
    close(file)
  }
}' | makeblastdb -dbtype nucl -title generated -out db/dna >/dev/null

# On a grid the database is a bundle: it is uploaded once, the workers pass it among
# themselves, and no task copies it. Without a login it is a plain input.
if sheaf data list >/dev/null 2>&1; then
  sheaf data put db db
  database="--data db"
else
  database="--input db"
fi
# shellcheck disable=SC2086 # a flag and its value
ls queries/*.fa | sheaf run $database --each - --input {} --keep-order -- blastn -db db/dna -query {} -outfmt 6 >hits.tsv

cat queries/*.fa | blastn -db db/dna -outfmt 6 >sequential.tsv
cmp hits.tsv sequential.tsv
echo "$(wc -l <hits.tsv) hits for $queries queries, the same as in a sequential run"
