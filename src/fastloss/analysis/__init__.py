"""One question a file. `shortcuts` score many sets with less arithmetic, and `solvers` serve `fit`."""
