"""Ranks rows with cleanlab, in an environment of its own: `python -m venv DIR && DIR/bin/pip install cleanlab`.

It reads a JSON list of datasets from standard input. cleanlab needs out-of-sample probabilities from some classifier,
and gets those of a logistic regression on TF-IDF of words and word pairs, with its penalty chosen by cross-validation.
"""

import json
import sys

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict

results = []
for rows in json.load(sys.stdin):
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit_transform([row[0] for row in rows])
    labels = np.unique([row[1] for row in rows], return_inverse=True)[1]
    models = [LogisticRegression(C=strength, max_iter=500) for strength in (1, 10, 100)]
    tried = [cross_val_predict(model, features, labels, cv=5, method="predict_proba") for model in models]
    probabilities = min(tried, key=lambda each: log_loss(labels, each))
    order = np.argsort(get_label_quality_scores(labels, probabilities))
    results.append({"order": order.tolist(), "flagged": int(find_label_issues(labels, probabilities, n_jobs=1).sum())})
json.dump(results, sys.stdout)
