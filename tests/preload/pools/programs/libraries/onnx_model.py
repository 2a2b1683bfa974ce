"""An ONNX model with one operation, y = Relu(x), over any number of floats."""


def field(number, value):
    """One field of a protocol buffer. All of these are shorter than 128 bytes."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    value = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2, len(value)]) + value


def floats(name):
    shape = field(2, field(1, field(2, "n")))
    return field(1, name) + field(2, field(1, field(1, 1) + shape))


node = field(1, "x") + field(2, "y") + field(4, "Relu")
graph = field(1, node) + field(2, "g") + field(11, floats("x")) + field(12, floats("y"))
MODEL = field(1, 8) + field(7, graph) + field(8, field(2, 17))
