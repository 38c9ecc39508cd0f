"""Store the present release's models, audits and encoders in tests/pickles, for test_pickles.py.

Run it once for each release, on the lowest versions of the dependencies, and with skops installed.
"""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from datasets import blobs, flip
from scipy.sparse import csr_array

import sklearn_bitempered as bt
from sklearn_bitempered import BiTemperedClassifier as Classifier

FOLDER = Path(__file__).parent / "pickles"
WORDS = ["refund", "late", "parcel", "login", "slow", "price", "card", "fee", "happy", "moved"]
rng = np.random.default_rng(0)


def customers(n_rows):
    """Return a raw table, its labels, and the true ones. One branch is labelled at random."""
    amounts = rng.lognormal(7, 0.8, n_rows)
    times = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(
        rng.integers(10**7, size=n_rows), "s"
    )
    table = pd.DataFrame(
        {
            "amount": [f"${amount:,.2f}" for amount in amounts],
            "plan": rng.choice(["basic", "plus", "max"], n_rows),
            "branch": rng.choice(["north", "south", "east", "west"], n_rows),
            "postcode": rng.choice(["02134", "00501", "10001"], n_rows),
            "zoned": times.astype(str),
            "short": times.strftime("%d-%b-%y"),
            "clock": times.strftime("%H:%M"),
            "euros": [f"{value:.2f} €".replace(".", ",") for value in rng.uniform(0, 99, n_rows)],
            "note": [" ".join(rng.choice(WORDS, 5)) for _ in range(n_rows)],
            "vector": rng.normal(size=(n_rows, 3)).tolist(),
        }
    )
    truth = np.where(np.log(amounts) + (table.plan == "max") > 7.3, "stayed", "left")
    is_random = rng.random(n_rows) < np.where(table.branch == "east", 0.9, 0.1)
    return table, np.where(is_random, rng.choice(["stayed", "left"], n_rows), truth), truth


def votes(truth):
    """Return the votes of three rules, each of which fires mostly on its own class."""
    fires = rng.random((len(truth), 3)) < np.where(truth[:, None] == np.arange(3), 0.8, 0.15)
    return np.where(fires, np.arange(3), np.nan)


def models():
    X, truth = blobs(120)
    y, tags = flip(truth, 0.2), (X[:, :3] > 0).astype(int)
    mlp = {"hidden_layer_sizes": 8, "random_state": 0}
    calibrated = {"estimator": Classifier(), "random_state": 0}
    fitted = {
        "linear": Classifier().fit(X, y),
        "rescaled": Classifier().fit(X, truth),
        "lasso": Classifier(l1_ratio=1).fit(X, y),
        "weightless class": Classifier().fit(X, y, sample_weight=y != 1),
        "mlp": Classifier(**mlp).fit(X, y),
        "mlp with a holdout": Classifier(**mlp).fit(X, y, X_val=X[:30] + 0.1, y_val=truth[:30]),
        "search": bt.BiTemperedClassifierCV(random_state=0).fit(X, y),
        "mlp search": bt.BiTemperedClassifierCV(cv=2, **mlp).fit(X, y),
        "calibrated": bt.NoiseCalibratedClassifier(**calibrated).fit(X, y),
        "votes": bt.NoiseCalibratedClassifier(**calibrated).fit(X, annotations=votes(truth)),
        "stream": Classifier().partial_fit(X, y, classes=[0, 1, 2]),
        "adam stream": Classifier(solver="adam", random_state=0).partial_fit(X, y, [0, 1, 2]),
        "mlp stream": Classifier(**mlp).partial_fit(X, y, classes=[0, 1, 2]),
        "soft": Classifier().fit(X, y, label_proba=0.1 + 0.7 * np.eye(3)[y]),
        "tags": Classifier().fit(X, tags),
        "mlp tags": Classifier(**mlp).fit(X, tags),
    }
    audit = bt.audit_labels(pd.DataFrame(X).rename("r{}".format), y, random_state=0)
    continued = {
        name: pickle.loads(pickle.dumps(fitted[name])).partial_fit(X, y).predict_proba(X)
        for name in ("stream", "adam stream", "mlp stream", "linear")
    }
    return {
        "X": X,
        "y": y,
        "truth": truth,
        "models": fitted,
        "proba": {name: model.predict_proba(X) for name, model in fitted.items()},
        "audit": audit,
        "ranking": audit.to_frame().index.tolist(),
        "proba after a batch": continued.pop("stream"),
        "others after a batch": continued,
        "batch": fitted["calibrated"].audit(X[:20] + 0.1, y[:20]).error_proba,
    }


def between_rounds(audit, table, truth, n_answers):
    """Describe an audit that has had one sheet, while the next is out."""
    first = audit.to_recheck(n_answers)
    audit = audit.update(first.assign(verified_label=truth[first.position]))
    sheet = audit.to_recheck(30, table)
    later = audit.update(sheet.assign(verified_label=truth[sheet.position]))
    return {
        "audit": audit,
        "truth": truth,
        "summary": repr(audit),
        "table": table.to_dict("list"),
        "next sheet": sheet.position.to_numpy(),
        "row keys": sheet.row_key.tolist(),
        "reasons": sheet.reason.tolist(),
        "interval after it": later.noise_interval,
    }


def audits():
    table, labels, truth = customers(600)
    table = table.rename("c{}".format)
    X, y = blobs(240)
    numbers, noisy = pd.DataFrame(X).add_prefix("f"), flip(y, 0.2)
    tags = (X[:, :3] > 0).astype(int)
    given_tags = tags ^ (rng.random(tags.shape) < 0.08)
    trusted = bt.audit_labels(
        numbers, np.where(noisy == 0, y, noisy), trusted_classes=[0], random_state=0
    )
    return {
        "raw table": between_rounds(
            bt.audit_labels(table, labels, random_state=0), table, truth, 75
        ),
        "tags": between_rounds(
            bt.audit_tags(numbers, given_tags, random_state=0), numbers, tags.ravel(), 75
        ),
        "rules": between_rounds(
            bt.audit_annotations(numbers, votes(y), random_state=0), numbers, y, 30
        ),
        "trusted": between_rounds(trusted, numbers, y, 15),
    }


def encoders():
    table, rows = customers(300)[0], customers(12)[0]
    fitted = {
        "dense": bt.TableEncoder().fit(table),
        "sparse": bt.TableEncoder(sparse_output=True).fit(table),
    }
    counts = rng.poisson(0.5, (40, 1001)).astype(np.float32)
    wide = bt.TableEncoder().fit(counts)
    return {
        "rows": rows.to_dict("list"),
        "encoders": fitted,
        "encoded": {name: csr_array(it.transform(rows)).toarray() for name, it in fitted.items()},
        "names": {name: it.get_feature_names_out().tolist() for name, it in fitted.items()},
        "wide": {"rows": counts[:3], "encoder": wide, "encoded": wide.transform(counts[:3])},
    }


def default_model():
    model = bt.NoiseCalibratedClassifier(cv=2, random_state=0).fit(*customers(300)[:2])
    table, labels, _ = customers(30)
    return {
        "model": model,
        "table": table.to_dict("list"),
        "labels": labels,
        "proba": model.predict_proba(table),
        "batch": model.audit(table, labels).error_proba,
    }


def for_skops(stored):
    X, encoder = stored["X"], bt.TableEncoder().fit(stored["X"])
    names = "linear", "mlp", "search", "calibrated", "stream"
    scores = np.array([[0.5]])
    return {
        "X": X,
        "models": [stored["models"][name] for name in names],
        "proba": [stored["proba"][name] for name in names],
        "encoder": encoder,
        "encoded": encoder.transform(X),
        "audit": stored["audit"],
        "truth": stored["truth"],
        "displays": [
            bt.LabelAuditDisplay(stored["audit"]),
            bt.TemperatureSearchDisplay(np.ones(1), np.ones(1), scores),
        ],
    }


if __name__ == "__main__":
    stored = models()
    for suffix, dump, content in [
        (".pkl", pickle.dump, stored),
        ("-audits.pickle", pickle.dump, audits()),
        ("-encoders.pickle", pickle.dump, encoders()),
        ("-raw.joblib", joblib.dump, default_model()),
        (".skops", skops.io.dump, for_skops(stored)),
    ]:
        # The mode "x" refuses to remake a file.
        with (FOLDER / f"{bt.__version__}{suffix}").open("xb") as file:
            dump(content, file)
