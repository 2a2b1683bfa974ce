"""Makes a new driver look like one before CUDA 12.4, to gpuleak alone."""


def without_calls(gpuleak, *more):
    """A copy of the library, which asks for these calls by names that no driver has."""
    image = gpuleak.library.read_bytes()
    for name in ["cuFuncGetParamInfo", "cuKernelGetParamInfo", *more]:
        assert name.encode() + b"\0" in image
        image = image.replace(name.encode() + b"\0", name.upper().encode() + b"\0")
    copy = gpuleak.folder / "old" / gpuleak.library.relative_to(gpuleak.build_dir)
    command = gpuleak.folder / "old" / gpuleak.command.relative_to(gpuleak.build_dir)
    for folder in {copy.parent, command.parent}:
        folder.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(image)
    command.symlink_to(gpuleak.command)
    return copy
