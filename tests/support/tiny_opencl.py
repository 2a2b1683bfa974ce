"""The least of an OpenCL library, for tests of how calls are found and not of what they do."""


def tiny_runtime(gpuleak, *flags, name="libOpenCL.so.1"):
    return gpuleak.compile("interposition/runtime.c", "-shared", "-fPIC", *flags, name=name)
