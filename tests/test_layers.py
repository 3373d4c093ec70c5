import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from support import PROJECT_ROOT

LAYERS = [
    {"errors", "version", "jit", "atomic"},
    {"pixels"},
    {"numerics", "validation"},
    {"color"},
    {"register", "inference"},
    {"colorize"},
    {"grading"},
    {"transfer"},
    {"raw", "panorama", "hdr", "split"},
    {"files"},
    {"protocol"},
    {"batch"},
    {"review"},
    {"operators"},
]
# The part of colorops.operators that the runner and the review page build on.
PROTOCOL_MODULES = set("auxiliary camera_jpeg conversion outputs parameters protocol proxy registry step".split())


def get_layer_name(module):
    package, *rest = module.split(".")
    return "protocol" if package == "operators" and PROTOCOL_MODULES.intersection(rest[:1]) else package


def test_imports_point_one_way():
    levels = {name: level for level, layer in enumerate(LAYERS) for name in layer}
    for path in (PROJECT_ROOT / "colorops").rglob("*.py"):
        own = get_layer_name(".".join(path.relative_to(PROJECT_ROOT / "colorops").with_suffix("").parts))
        source = path.read_text()
        assert not re.search(r"colorops_(cli|plugins)|\bprint\(", source), path
        for other in set(
            map(get_layer_name, re.findall(r"^ *(?:from|import) colorops(?:\.| import )([\w.]+)", source, re.M))
        ) - {own}:
            assert levels[other] < levels[own], f"{path} imports {other}"


def test_every_imported_package_is_declared():
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["cluster"] + ["distributed"]
    declared = {normalize_name(re.match(r"[\w.-]+", requirement)[0]) for requirement in requirements}
    distributions = packages_distributions()
    for path, module in list_imports():
        package = module.split(".")[0]
        if package not in sys.stdlib_module_names and not package.startswith("colorops"):
            # GIMP provides `gi` to the plug-in that runs inside it.
            assert package == "gi" or declared & set(map(normalize_name, distributions[package])), (path, module)


def test_no_private_module_or_name_of_a_dependency_is_imported():
    imports = [(path, module) for path, module in list_imports() if not module.startswith("colorops")]
    assert imports and not [(path, module) for path, module in imports if re.search(r"\._[^_]|\.externals", module)]


def normalize_name(name):
    return re.sub(r"[-_.]", "-", name.lower())


def list_imports():
    for directory in ("colorops", "cli", "plugins"):
        for path in (PROJECT_ROOT / directory).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from ((path, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)
