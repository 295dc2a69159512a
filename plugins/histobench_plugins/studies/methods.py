"""For studies of one method or of several."""

from histobench.api import Lab, Settings


def usual_method(budget: str) -> Settings:
    """The probe is the quickest to train again."""
    return {"method": "probe"} | ({"pretrained": False} if budget == "smoke" else {})


def each_method(lab: Lab) -> dict[str, Settings]:
    """Each method's name, with the settings that select it."""
    if "method" in lab.swept:
        return {str(name): {"method": name} for name in lab.swept["method"]}
    return {lab.given["method"]: {}}
