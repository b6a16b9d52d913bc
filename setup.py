from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "comp_ltl_ros"


def files_in(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).iterdir() if path.is_file())


setup(
    name=PACKAGE,
    version="0.1.0",
    description="Drives a robot through missions written in linear temporal logic, on composed TD3 skills.",
    license="Apache-2.0",
    python_requires=">=3.11",  # ROS 2 Jazzy has 3.12, and Gazebo's and Spot's builds share only 3.11
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={PACKAGE: ["py.typed", "examples/*.*", "examples/*/*", "**/*.safetensors"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/config", files_in("config")),
        (f"share/{PACKAGE}/launch", files_in("launch")),
        # Not entry points: those would be tied to colcon's own Python, which may lack torch and Spot.
        (f"lib/{PACKAGE}", files_in("scripts")),
    ],
    install_requires=[
        "coverage>=7.6.1",  # numba imports any coverage that it finds, and fails on Ubuntu 24.04's 7.4.4
        "matplotlib>=3.10",
        "networkx>=3",
        "numba>=0.60",
        "numpy>=1.26",
        "pillow>=10",
        "pydantic>=2.5",
        "pyyaml>=6",
        "safetensors>=0.4",
        "scipy>=1.11",
        "shapely>=2.1",
        "spottl>=2.13; sys_platform == 'linux' and platform_machine == 'x86_64' and python_version < '3.14'",
        "torch>=2.4",
        "tqdm>=4.60",
    ],
    entry_points={"console_scripts": [f"comp-ltl = {PACKAGE}.cli.main:main"]},
    zip_safe=False,
)
