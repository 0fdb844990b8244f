"""A matrix's way through `validate`: the plan, the steps and their cache, the run folder, Slurm."""
