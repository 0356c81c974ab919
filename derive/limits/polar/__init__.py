"""The limit in the variables of Kammoun and Alouini's SVM paper. Nothing general depends on this."""
