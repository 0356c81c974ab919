"""Networks fitted to data: the penalised estimators of Klusowski and Barron."""
