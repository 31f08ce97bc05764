// A library to preload, by which MPI puts every rank on a node of its own.
#include <mpi.h>

int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm) {
  (void)split_type;
  (void)info;
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return MPI_Comm_split(comm, rank, key, newcomm);
}
