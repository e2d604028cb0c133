"""KSID: a logistic gate, then kNN."""
