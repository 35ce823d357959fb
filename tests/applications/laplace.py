"""Solves Laplace's equation with five of PETSc's solvers, and saves the solution through MPI's files."""
# mypy: disable-error-code="import-not-found"

from petsc4py import PETSc

SIDE = 40
STENCIL = [(0, 0, 4.0), (1, 0, -1.0), (-1, 0, -1.0), (0, 1, -1.0), (0, -1, -1.0)]
SOLVERS = [("hypre", None), ("gamg", None), ("lu", "mumps"), ("lu", "superlu_dist"), ("asm", None)]

grid = PETSc.DMDA().create([SIDE, SIDE], stencil_width=1)
matrix = grid.createMatrix()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
own_x, own_y = grid.getRanges()
for y in range(*own_y):
    for x in range(*own_x):
        row.index = (x, y)
        for dx, dy, value in STENCIL:
            if 0 <= x + dx < SIDE and 0 <= y + dy < SIDE:
                column.index = (x + dx, y + dy)
                matrix.setValueStencil(row, column, value)
matrix.assemble()

load = grid.createGlobalVec()
load.set(1)
solution = load.duplicate()
for preconditioner, package in SOLVERS:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setTolerances(rtol=1e-11)
    solver.getPC().setType(preconditioner)
    if package:
        solver.getPC().setFactorSolverType(package)
    solution.set(0)
    solver.solve(load, solution)
    PETSc.Sys.Print(f"result {solution.norm():.10e}")
    solver.destroy()

saved = solution.duplicate()
for mode, transfer in [("w", solution.view), ("r", saved.load)]:
    viewer = PETSc.Viewer().createMPIIO("solution.bin", mode)
    transfer(viewer)
    viewer.destroy()
PETSc.Sys.Print(f"result {(solution - saved).norm()}")
