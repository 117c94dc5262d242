// Passes a token round all ranks, each of which adds its number. With "WHAT RANK", that rank then misbehaves while the
// others wait for it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void misbehave(const char *what) {
	if (!strcmp(what, "map")) exit(3 + system("grep -o '/dev/shm/[^ ]*' /proc/$PPID/maps >&2"));
	if (!strcmp(what, "kill")) raise(SIGKILL);
	if (!strcmp(what, "exit")) exit(3);
	if (!strcmp(what, "leave")) exit(0);
	if (!strcmp(what, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
	for (int mib = 0; !strcmp(what, "grow") && mib < 1024; mib++) {
		char *volatile block = malloc(1 << 20);
		memset(block, 1, 1 << 20);
	}
	for (;;) pause();
}

int main(int argc, char **argv) {
	int rank, size, beside, token = 0;
	MPI_Comm machine;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank > 0) MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	token += rank;
	if (size > 1) MPI_Send(&token, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
	if (size > 1 && rank == 0) MPI_Recv(&token, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Bcast(&token, 1, MPI_INT, 0, MPI_COMM_WORLD);

	// The ranks on a machine count themselves in memory that they share.
	int *count, unit;
	MPI_Aint bytes;
	MPI_Win window;
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
	MPI_Win_allocate_shared(sizeof *count, sizeof *count, MPI_INFO_NULL, machine, &count, &window);
	*count = 0;
	MPI_Win_shared_query(window, 0, &bytes, &unit, &count);
	MPI_Barrier(machine);
	__sync_fetch_and_add(count, 1);
	MPI_Barrier(machine);
	beside = *count;
	MPI_Win_free(&window);
	MPI_Comm_free(&machine);

	printf("task %s is rank %d of %d, sum %d, %d here\n", getenv("WEFT_TASK_INDEX"), rank, size, token, beside);
	fflush(stdout);
	MPI_Barrier(MPI_COMM_WORLD);
	if (argc == 3 && rank == atoi(argv[2])) misbehave(argv[1]);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
