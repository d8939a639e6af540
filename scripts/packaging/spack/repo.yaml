repo:
  namespace: starpu_cli
