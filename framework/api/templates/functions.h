#define MPI_CONVERSION_FN_NULL ((MPI_Datarep_conversion_function *)0)
#define MPI_CONVERSION_FN_NULL_C ((MPI_Datarep_conversion_function_c *)0)

@PROTOTYPES@

@PROFILING_PROTOTYPES@

/* Not MPI's: names what the program does from now on, for traces and profiles. NULL names nothing. */
void TRACE_smpi_set_category(const char *category);
