"""From vectors to labels. Only `estimators` needs scikit-learn, which is slow to import."""
