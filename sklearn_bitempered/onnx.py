"""Importing this module lets skl2onnx export BiTemperedClassifier and BiTemperedClassifierCV.

The graphs hold only standard operators, and compute in float64 whatever their input's type.
"""

import math
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._audit.calibration import NoiseCalibratedClassifier
from ._classifier.estimator import BiTemperedClassifier, network_of
from ._classifier.fitted import FittedNetwork
from ._classifier.search.estimator import BiTemperedClassifierCV
from ._encoder.estimator import TableEncoder

try:
    from onnx import TensorProto
    from onnx.helper import np_dtype_to_tensor_dtype
    from skl2onnx import update_registered_converter, update_registered_parser
    from skl2onnx.common.data_types import FloatTensorType, guess_proto_type
    from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
    from skl2onnx.common.utils_classifier import get_label_classes
except ImportError as error:
    raise ImportError(
        "The export needs skl2onnx. Install the extra `onnx`, or run `pip install skl2onnx`."
    ) from error

__all__: list[str] = []

_OPERATORS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "identity": "Identity"}


class _Graph:
    """Adds nodes to skl2onnx's container. A string names a tensor, and all else is a constant."""

    def __init__(self, scope: Any, container: Any) -> None:
        self.scope, self.container = scope, container

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or self.scope.get_unique_variable_name(operator.lower())
        self.container.add_node(operator, names, output, **attributes)
        return output

    def _constant(self, value: Any) -> str:
        name = self.scope.get_unique_variable_name("constant")
        array = np.asarray(value)
        kind = np_dtype_to_tensor_dtype(array.dtype)
        self.container.add_initializer(name, kind, array.shape, array.ravel())
        return name


def _tempered_softmax(node: _Graph, activations: str, n_classes: int, t2: float) -> str:
    """Both the input and the output have the shape (n_rows, n_classes).

    With q = t2 - 1, p = (1 + q (normaliser + gap))^(-1 / q). Newton's method on sum(p)^-q = 1 rises
    from a normaliser of 0 to the root, and never passes it.
    """
    if math.isclose(t2, 1, abs_tol=1e-7):
        return node("Softmax", activations, axis=1)
    # ReduceMax and ReduceSum take their axes differently from one opset to the next.
    top = node("GatherElements", activations, node("ArgMax", activations, axis=1), axis=1)
    ones = np.ones((n_classes, 1))
    q = t2 - 1
    base = node("Add", node("Mul", node("Sub", top, activations), q), 1.0)
    for _ in range(7 + math.ceil(2 * t2)):  # enough for 1e-7 among thousands of classes
        base = node("Relu", base)
        p = node("Pow", base, -1 / q)
        mass, slope = node("MatMul", p, ones), node("MatMul", node("Pow", p, t2), ones)
        base = node("Add", base, node("Div", node("Sub", node("Pow", mass, t2), mass), slope))
    return node("Div", p, mass)


def _scores(node: _Graph, X: str, network: FittedNetwork) -> str:
    for depth, layer in enumerate(network.layers):
        weights, intercepts = (part.astype(np.float64) for part in layer)
        X = node(_OPERATORS[network.activation], X) if depth else X
        X = node("Add", node("MatMul", X, weights), intercepts)
    return X


def _predict_proba(node: _Graph, scores: str, network: FittedNetwork) -> str:
    """Return the shape (n_rows, n_classes), or (n_rows, n_tags)."""
    if network.n_classes == 2:  # each output a stands for the activations [0, a]
        scores = node("Mul", node("Reshape", scores, [-1, 1]), [0.0, 1.0])
    proba = _tempered_softmax(node, scores, network.n_classes, float(network.t2))
    if not network.has_tags:
        return proba
    return node("Reshape", node("Gather", proba, 1, axis=1), [-1, network.sizes[-1]])


def _networks(model: Any) -> list[FittedNetwork]:
    check_is_fitted(model)
    return [network_of(each) for each in getattr(model, "estimators_", [model])]


def _set_shapes(operator: Any) -> None:
    network = _networks(operator.raw_operator)[0]
    calculate_linear_classifier_output_shapes(operator)
    # By default the probabilities pass through ZipMap, which takes only float32.
    if any(each.type == "SklearnZipMap" for each in operator.scope_inst.operators.values()):
        operator.outputs[1].type = FloatTensorType(operator.outputs[1].type.shape)
    if network.has_tags:
        operator.outputs[0].type.shape = operator.outputs[1].type.shape


def _convert(scope: Any, operator: Any, container: Any) -> None:
    node = _Graph(scope, container)
    model = operator.raw_operator
    label, output = operator.outputs
    networks = _networks(model)
    X = node("Cast", operator.inputs[0].full_name, to=TensorProto.DOUBLE)
    scores = [_scores(node, X, each) for each in networks]
    total = reduce(partial(node, "Add"), map(partial(_predict_proba, node), scores, networks))
    result = proba = node("Div", total, float(len(networks)))
    # CalibratedClassifierCV asks for these, and was fitted to probabilities if there are none.
    wants_scores = container.get_options(model, {"raw_scores": False})["raw_scores"]
    if wants_scores and hasattr(model, "decision_function"):
        # One score a is given as [-a, a], as for LogisticRegression.
        result = node("Mul", scores[0], [-1.0, 1.0]) if networks[0].sizes[-1] == 1 else scores[0]
    node("Cast", result, to=guess_proto_type(output.type), output=output.full_name)
    if networks[0].has_tags:
        node("Cast", node("Greater", proba, 0.5), to=TensorProto.INT64, output=label.full_name)
        return
    classes = get_label_classes(scope, model)
    classes = classes.astype(object if isinstance(classes[0], str) else np.int64)
    node("Gather", classes, node("ArgMax", proba, axis=1, keepdims=0), output=label.full_name)


def _refuse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> NoReturn:
    raise NotImplementedError(
        f"{type(model).__name__} cannot be exported to ONNX. Export a Pipeline of scikit-learn's "
        "own transformers and a BiTemperedClassifier. To keep what an audit found, fit that with "
        "label_proba=audit.true_proba, as docs/shipping.md shows."
    )


_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "raw_scores": [True, False],
    "output_class_labels": [False, True],
}
for _model in BiTemperedClassifier, BiTemperedClassifierCV:
    update_registered_converter(_model, _model.__name__, _set_shapes, _convert, options=_OPTIONS)
for _other in TableEncoder, NoiseCalibratedClassifier:
    update_registered_parser(_other, _refuse)
