"""For studies of one method or of several."""

from histobench.api import Lab, Settings


def no_download_at_smoke(budget: str) -> Settings:
    return {"pretrained": False} if budget == "smoke" else {}


def usual_method(budget: str) -> Settings:
    """The probe is the quickest to train again."""
    return {"method": "probe", **no_download_at_smoke(budget)}


def each_method(lab: Lab) -> dict[str, Settings]:
    """Each method's name, with the settings that select it."""
    if "method" in lab.swept:
        return {str(name): {"method": name} for name in lab.swept["method"]}
    return {lab.given["method"]: {}}
