/* What the entry points themselves check and convert. */
#include "check.h"
#include <string.h>

#define SELF MPI_COMM_SELF

static void bad_arguments(void)
{
    int number;
    MPI_Comm comm = SELF;
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_ERROR(MPI_Comm_rank(SELF, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_set_name(SELF, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Op_create(NULL, 1, &(MPI_Op){0}), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &number), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE), MPI_SUCCESS);

    /* Its low half is a good handle. */
    CHECK_ERROR(MPI_Comm_size((MPI_Comm)(1ULL << 32 | (uintptr_t)SELF), &number), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Barrier((MPI_Comm)(1ULL << 32 | (uintptr_t)SELF)), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Type_size((MPI_Datatype)(1ULL << 32 | (uintptr_t)MPI_INT), &number), MPI_ERR_TYPE);
    /* A vacant slot of a table holds zeros. */
    CHECK_ERROR(MPI_Comm_size((MPI_Comm)0, &number), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Barrier((MPI_Comm)0), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_free(&(MPI_Comm){0}), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Type_size((MPI_Datatype)0, &number), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Group_free(&(MPI_Group){0}), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Op_free(&(MPI_Op){0}), MPI_ERR_OP);
    CHECK_ERROR(MPI_Comm_size((MPI_Comm)MPI_INT, &number), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_dup(MPI_COMM_NULL, &comm), MPI_ERR_COMM);
    CHECK(comm == MPI_COMM_NULL);
}

static void long_arrays(void)
{
    enum { MANY = 1000 };
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    for (int i = 0; i < MANY; i++) MPI_Irecv(NULL, 0, MPI_INT, 0, i, SELF, &requests[i]);
    for (int i = 0; i < MANY; i++) MPI_Send(NULL, 0, MPI_INT, 0, i, SELF);
    MPI_Waitall(MANY, requests, statuses);
    for (int i = 0; i < MANY; i++) CHECK(requests[i] == MPI_REQUEST_NULL && statuses[i].MPI_TAG == i);
}

static void strings(void)
{
    const char *latin1 = "gr\xf6\xdf" "e";
    char text[8] = "#######";
    int len = 0, found;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", latin1);
    MPI_Info_get_string(info, "key", &len, NULL, &found);
    CHECK(found && len == 6);
    MPI_Info_get_string(info, "key", &len, text, &found);
    CHECK(!memcmp(text, "gr\xf6\xdf" "e\0#", 7));
    len = 3;
    MPI_Info_get_string(info, "key", &len, text, &found);
    CHECK(len == 6 && !strcmp(text, "gr"));
    MPI_Info_get(info, "key", 1, text, &found);
    CHECK(!strcmp(text, "g"));
    MPI_Info_get_valuelen(info, "absent", &len, &found);
    CHECK(!found && len == 6);
    MPI_Info_free(&info);
}

static void large_sizes(void)
{
    MPI_Datatype type;
    MPI_Count large;
    int small;
    MPI_Type_contiguous_c(3LL << 30, MPI_INT, &type);
    MPI_Type_size(type, &small);
    MPI_Type_size_c(type, &large);
    CHECK(small == MPI_UNDEFINED && large == 12LL << 30);
    MPI_Type_free(&type);
}

static void conversions(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(SELF, &comm);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm && MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    CHECK(MPI_Comm_toint(comm) < 0 || MPI_Comm_toint(comm) >= 4096);
    CHECK_EQUAL(MPI_Type_toint(MPI_INT), (uintptr_t)MPI_INT);
    CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
    MPI_Comm_free(&comm);

    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4}, back;
    MPI_Fint integers[MPI_F_STATUS_SIZE];
    MPI_F08_status typed;
    int count;
    MPI_Status_set_elements(&status, MPI_INT, 5);
    MPI_Status_c2f(&status, integers);
    MPI_Status_f2f08(integers, &typed);
    MPI_Status_f082c(&typed, &back);
    MPI_Get_count(&back, MPI_INT, &count);
    CHECK(integers[MPI_F_SOURCE] == 3 && typed.MPI_TAG == 4 && count == 5);
    CHECK_ERROR(MPI_Status_f2c(MPI_F_STATUS_IGNORE, &back), MPI_ERR_ARG);
}

static void removed_functions(void)
{
    MPI_Datatype type;
    MPI_Aint extent, lower;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-4, 0, 20}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
    MPI_Type_extent(type, &extent);
    MPI_Type_lb(type, &lower);
    CHECK(extent == 24 && lower == -4);
    MPI_Type_free(&type);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    if (argc > 1) MPI_Send(NULL, 0, MPI_DATATYPE_NULL, 0, 0, SELF);
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    bad_arguments();
    long_arrays();
    strings();
    large_sizes();
    conversions();
    removed_functions();
    MPI_Finalize();
}
