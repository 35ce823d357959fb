"""Writes arrays in parallel with HDF5, netCDF and ADIOS2, and sums what it reads back."""
# mypy: disable-error-code="import-not-found"

import adios2
import h5py
import netCDF4
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def report(total: float) -> None:
    if rank == 0:
        print("result", total, flush=True)


with h5py.File("table.h5", "w", driver="mpio", comm=world) as file:
    table = file.create_dataset("table", (200, size * 8), dtype="f8", chunks=(50, 8), compression="gzip")
    with table.collective:
        table[:, rank * 8 : rank * 8 + 8] = np.arange(1600.0).reshape(200, 8) + rank
with h5py.File("table.h5", "r", driver="mpio", comm=world) as file:
    report(file["table"][:].sum())

for form in ["NETCDF4", "NETCDF3_64BIT_DATA"]:
    with netCDF4.Dataset("series.nc", "w", parallel=True, comm=world, info=MPI.Info(), format=form) as file:
        file.createDimension("time", None)
        file.createDimension("x", size * 10)
        series = file.createVariable("series", "f8", ("time", "x"))
        series.set_collective(True)
        for time in range(5):
            series[time, rank * 10 : rank * 10 + 10] = np.arange(10) + rank + time
    with netCDF4.Dataset("series.nc", parallel=True, comm=world, info=MPI.Info()) as file:
        report(file["series"][:].sum())

with adios2.Stream("steps.bp", "w", world) as stream:
    for _ in stream.steps(3):
        stream.write("line", np.arange(10.0) + rank, [size * 10], [rank * 10], [10])
with adios2.Stream("steps.bp", "r", world) as stream:
    for _ in stream.steps():
        report(stream.read("line").sum())
