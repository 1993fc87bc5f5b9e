"""Many runs: planning their trials, and gathering them into the tables of the paper."""
