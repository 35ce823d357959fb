"""Refines a mesh, reads it back from a file, and solves a Helmholtz equation on it with FEniCSx."""
# mypy: disable-error-code="import-not-found"

import ufl
from dolfinx import fem, io, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

world = MPI.COMM_WORLD
coarse = mesh.create_unit_cube(world, 8, 8, 8)
coarse.topology.create_entities(1)
fine = mesh.refine(coarse)[0]
with io.XDMFFile(world, "cube.xdmf", "w") as file:
    file.write_mesh(fine)
with io.XDMFFile(world, "cube.xdmf", "r") as file:
    cube = file.read_mesh(name=fine.name)

space = fem.functionspace(cube, ("Lagrange", 1))
u, v, x = ufl.TrialFunction(space), ufl.TestFunction(space), ufl.SpatialCoordinate(cube)
solution = LinearProblem(
    (ufl.inner(ufl.grad(u), ufl.grad(v)) + ufl.inner(u, v)) * ufl.dx,
    ufl.inner(x[0] * x[1], v) * ufl.dx,
    petsc_options_prefix="helmholtz",
    petsc_options={"ksp_type": "cg", "pc_type": "hypre", "ksp_rtol": 1e-12},
).solve()
with io.VTXWriter(world, "solution.bp", [solution]) as writer:
    writer.write(0.0)

square = world.allreduce(fem.assemble_scalar(fem.form(ufl.inner(solution, solution) * ufl.dx)))
if world.rank == 0:
    print(f"result {abs(square):.10e}")
