from pathlib import Path

from spack.package import *


class StarpuCli(Package):
    """Shows, measures and tests the GPUs of a node. Spack's `starpu` is Inria's library; this is an
    independent implementation of its tools."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[5].as_uri()

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("rust@1.95:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("hwloc@2.1:2")

    def install(self, spec, prefix):
        Executable("cargo")("install", "--locked", "--no-track", "--path", ".", "--root", prefix)
        Executable(prefix.bin.starpu)("man", "--quiet", prefix.share.man.man1)
        for name, folder, installed in [
            ("starpu.bash", "bash-completion/completions", "starpu"),
            ("_starpu", "zsh/site-functions", "_starpu"),
            ("starpu.fish", "fish/vendor_completions.d", "starpu.fish"),
        ]:
            mkdirp(join_path(prefix.share, folder))
            install(join_path("completions", name), join_path(prefix.share, folder, installed))
