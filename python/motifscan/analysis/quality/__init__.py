"""Matrix quality assessment from score distributions (Medina-Rivera et al. 2011).

Scores here are natural logarithms, as in that paper and in RSAT.
"""
