#define MPI_CONVERSION_FN_NULL ((MPI_Datarep_conversion_function *)0)
#define MPI_CONVERSION_FN_NULL_C ((MPI_Datarep_conversion_function_c *)0)

/* A call that skips the procedure linkage table saves a jump. Tools can still intercept it. */
#ifdef __has_attribute
#if __has_attribute(__noplt__)
#define TESSERA_HOT __attribute__((__noplt__))
#endif
#endif
#ifndef TESSERA_HOT
#define TESSERA_HOT
#endif

@PROTOTYPES@

@PROFILING_PROTOTYPES@

/* Not MPI's: names what the program does from now on, for traces and profiles. NULL names nothing. */
void TRACE_smpi_set_category(const char *category);
