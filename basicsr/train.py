"""BasicSR's train pipeline, with realweather's networks and safeguards. See docs/training.md."""

from realweather.host import launch

if __name__ == "__main__":
    launch.main(launch.train)
