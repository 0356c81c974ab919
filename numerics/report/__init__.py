"""`derive report`: one document with the derivations, tables and figures for the SVM paper and the ridge paper."""
