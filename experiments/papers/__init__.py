"""The experiments of Almeida et al., extended to the methods of Qiu et al. and the airfoil shift."""
