// Maps of one case, which pan and zoom together. A position counts the slide's own pixels, and zoom 0 shows each once.

import { addressWith, askJson, byId, download, element, go, setOptions, shortName } from "./page.js";

const TITLES = { tissue: "Tissue", truth: "Truth", errors: "Errors", prediction: "Prediction", probability: "Probability" };
const CRS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const MAX_ZOOM = 3;
const panels = [];
let shown = null;
let isMoving = false;

export const hasEntry = (kind) => kind !== "tissue" && kind !== "truth";
export const overlayPath = (row, { kind, entry }) => `cases/${row.id}/${kind}/${hasEntry(kind) ? entry : "-"}`;
export const panelsText = (specs) => specs.map(({ kind, entry }) => (hasEntry(kind) ? `${kind}-${entry}` : kind)).join(".");
export const titleOf = (view, { kind, entry }) => TITLES[kind] + (hasEntry(kind) ? ` of ${new Map(view.list.entries).get(entry)}` : "");
export const opacityOf = (view) => view.isShown * (view.isOutline ? Math.min(1, 2 * view.opacity) : view.opacity);
const boundsOf = ([x, y, width, height]) => L.latLngBounds([y, x], [y + height, x + width]);

const ScaleBar = L.Control.extend({
  onAdd(map) {
    const bar = element("div", { className: "leaflet-control-scale-line" });
    map.on("move", () => {
      const umPerPx = shown.slide.mpp / 2 ** map.getZoom();
      const power = 10 ** Math.floor(Math.log10(130 * umPerPx));
      const um = power * [5, 2, 1].find((factor) => factor === 1 || factor * power <= 130 * umPerPx);
      bar.style.width = `${um / umPerPx}px`;
      bar.textContent = um >= 1000 ? `${um / 1000} mm` : `${+um.toPrecision(1)} µm`;
    });
    return bar;
  },
});

class Panel {
  constructor() {
    this.root = byId("panel").content.firstElementChild.cloneNode(true);
    byId("panels").append(this.root);
    const options = { crs: CRS, minZoom: -20, maxZoom: MAX_ZOOM, zoomSnap: 0, attributionControl: false, keyboard: false };
    this.map = L.map(this.part("map"), { ...options, zoomAnimation: false, fadeAnimation: false, wheelPxPerZoomLevel: 40 });
    this.map.addControl(new ScaleBar({ position: "bottomleft" }));
    this.map.on("move", () => {
      this.root.classList.toggle("magnified", this.map.getZoom() >= 2);
      if (!isMoving) moveAll((map) => map !== this.map && map.setView(this.map.getCenter(), this.map.getZoom(), { animate: false }));
    });
    this.resizing = new ResizeObserver(() => {
      if (!shown) return;
      moveAll((map) => map.invalidateSize());
      if (!shown.at) fit();
    });
    this.resizing.observe(this.part("map"));
    this.map.on("moveend", () => isMoving || remember(this.map));
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  tiles(path, options) {
    const bounds = boundsOf([0, 0, shown.slide.width, shown.slide.height]);
    // A tile at the slide's edge is smaller than the others. Half a pixel more hides the seams between zoom levels.
    const resize = ({ tile }) => Object.assign(tile.style, { width: `${tile.naturalWidth + 0.5}px`, height: `${tile.naturalHeight + 0.5}px` });
    return L.tileLayer(path, { bounds, minZoom: -20, maxZoom: MAX_ZOOM, ...options })
      .on("tileload", resize)
      .on("tileerror", ({ tile }) => this.explain(tile.src))
      .addTo(this.map);
  }

  // A picture's error has no cause, so the tile is asked for again. One beyond the slide's edge is empty on purpose.
  async explain(address) {
    const [row, wanted] = [this.row, this.wanted];
    const response = await fetch(address).catch(() => null);
    if (response?.status === 204 || row !== this.row || wanted !== this.wanted) return;
    const cause = response ? (await response.json().catch(() => ({}))).error : "The viewer has stopped.";
    this.part("failure").textContent = `A part of this picture could not be drawn. ${cause ?? "Reload the page."}`;
  }

  show(view, index) {
    const spec = view.panels[index];
    const change = (changed) => go({ panels: panelsText(view.panels.toSpliced(index, 1, ...changed)) });
    setOptions(this.part("kind"), ["tissue", ...view.list.kinds].map((kind) => [kind, TITLES[kind]]), spec.kind);
    setOptions(this.part("entry"), view.list.entries, spec.entry);
    this.part("kind").onchange = this.part("entry").onchange = () => change([{ kind: this.part("kind").value, entry: this.part("entry").value }]);
    this.part("close").onclick = () => change([]);
    this.part("close").hidden = view.panels.length === 1;
    this.part("entry").hidden = !hasEntry(spec.kind);
    this.part("geojson").hidden = spec.kind !== "errors";
    const path = overlayPath(view.row, spec);
    const name = `${shortName(view.list, view.row).replaceAll("/", " ")}, ${titleOf(view, spec).replace("Errors", "errors")}.geojson`;
    this.part("geojson").onclick = (event) => download(event.target, `${path}/geojson`, name);
    if (this.row !== view.row) {
      this.tissue?.remove();
      this.tissue = this.tiles(`cases/${view.row.id}/tissue/{z}/{x}/{y}`, { maxNativeZoom: 0, className: "tissue" });
      this.row = view.row;
    }
    const tiles = `${path}/{z}/{x}/{y}${view.isOutline ? "?outline" : ""}`;
    this.opacity = opacityOf({ ...view, isOutline: view.isOutline && spec.kind !== "probability" });
    this.overlay?.setOpacity(this.opacity);
    if (this.wanted !== tiles) this.ready = this.load(view, spec, path, (this.wanted = tiles));
    return this.ready;
  }

  async load(view, { kind, entry }, path, tiles) {
    const legend = this.part("legend");
    const mine = (this.loading = Symbol());
    this.overlay?.remove();
    legend.replaceChildren();
    this.part("failure").textContent = "";
    if (kind === "tissue") return;
    const onProgress = ({ activity, done, total }) =>
      legend.replaceChildren(`${activity[0].toUpperCase()}${activity.slice(1)}…`, element("progress", total > 1 ? { value: done, max: total } : {}));
    try {
      const overlay = await askJson(path, { isWanted: () => this.loading === mine, onProgress });
      if (!overlay) return;
      this.overlay = this.tiles(tiles, { opacity: this.opacity, zIndex: 2, className: "overlay" });
      const keys = overlay.legend.map(({ name, colour, amount }) => {
        const swatch = element("i");
        swatch.style.background = colour;
        return element("span", {}, swatch, amount ? `${name} ${amount}` : name);
      });
      const ramp = element("span", {}, `Score for ${view.list.target}: 0`, element("i", { className: "ramp" }), "1");
      const score = kind === "errors" ? view.row.results[entry][0] : null;
      const scores = score === null ? [] : [element("span", {}, element("b", {}, `${view.list.measures[0]} ${score.toFixed(3)}`))];
      legend.replaceChildren(...scores, ...(kind === "probability" ? [ramp] : keys), element("span", { className: "reason" }, overlay.note));
      if (overlay.labelled && !shown.labelled) {
        shown.labelled = overlay.labelled;
        if (!shown.at) fit();
      }
    } catch (error) {
      legend.replaceChildren(element("span", { className: "reason" }, error.message));
    }
  }

  remove() {
    this.loading = null;
    this.resizing.disconnect();
    this.map.remove();
    this.root.remove();
  }
}

function moveAll(move) {
  isMoving = true;
  for (const { map } of panels) move(map);
  isMoving = false;
}

// Browsers limit how often the address may change, so a new position waits a moment.
let waiting = null;

function remember(map) {
  const { lat, lng } = map.getCenter();
  shown.at = [Math.round(lng), Math.round(lat), map.getZoom().toFixed(2)].join("_");
  waiting ??= setTimeout(writePosition, 150);
}

function writePosition() {
  if (waiting && shown) history.replaceState(null, "", addressWith({ at: shown.at }));
  waiting = null;
}

addEventListener("leaving", writePosition);

export function fit() {
  const box = shown.labelled ?? [0, 0, shown.slide.width, shown.slide.height];
  moveAll((map) => map.fitBounds(boundsOf(box), { animate: false }));
}

export const zoomBy = (steps) => panels[0]?.map.setZoom(panels[0].map.getZoom() + steps);

export function boxInView() {
  const bounds = panels[0].map.getBounds();
  const [left, top] = [bounds.getWest(), bounds.getSouth()]; // y grows downwards
  return [left, top, bounds.getEast() - left, bounds.getNorth() - top].map(Math.round);
}

export function clearPanels() {
  for (const panel of panels.splice(0)) panel.remove();
  shown = null;
}

// Resolves when every overlay has been made.
export function showPanels(view, slide) {
  const count = view.panels.length;
  const isNew = shown?.row !== view.row;
  const mustMove = isNew || count !== panels.length || shown.at !== view.at;
  shown = Object.assign(isNew ? { row: view.row, slide } : shown, { at: view.at });
  for (const panel of panels.splice(count)) panel.remove();
  while (panels.length < count) panels.push(new Panel());
  byId("panels").style.setProperty("--across", count < 4 ? count : Math.ceil(count / 2));
  if (mustMove) {
    for (const panel of isNew ? panels : []) panel.tissue?.remove(), panel.overlay?.remove();
    const [x, y, zoom] = (view.at ?? "").split("_").map(Number);
    const farthest = Math.min(0, Math.floor(Math.log2(128 / Math.max(slide.width, slide.height))));
    moveAll((map) => Object.assign(map.invalidateSize({ pan: false }).options, { minZoom: farthest }));
    if ([x, y, zoom].every(Number.isFinite)) moveAll((map) => map.setView([y, x], zoom, { animate: false }));
    else fit();
  }
  return Promise.all(panels.map((panel, index) => panel.show(view, index)));
}
