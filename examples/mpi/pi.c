/* Integrates 4 / (1 + x * x) from 0 to 1, which is pi. Each rank takes a share of the steps. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME = 128 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    long steps = argc > 1 ? atol(argv[1]) : 100000000;
    double part = 0, pi = 0;
    for (long i = rank; i < steps; i += size) {
        double x = (i + 0.5) / steps;
        part += 4 / (1 + x * x) / steps;
    }
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);

    const char *worker = getenv("SHEAF_WORKER");
    char own[NAME], (*all)[NAME] = malloc(size * sizeof own);
    snprintf(own, NAME, "%s", worker ? worker : "this machine");
    MPI_Gather(own, NAME, MPI_CHAR, all, NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        for (int i = 0; i < size; i++)
            printf("rank %d ran on %s\n", i, all[i]);
        printf("pi is %.9f\n", pi);
    }
    free(all);
    MPI_Finalize();
    return 0;
}
