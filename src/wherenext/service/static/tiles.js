// The street layer: the page's only use of an outside server.
import { element } from "./dom.js";
import { TILE } from "./view.js";

export class Tiles {
  isOn = false;
  #images = new Map();

  constructor(layer, failed) {
    Object.assign(this, { layer, failed });
  }

  /** While the view is in flight only the tiles already here are moved, to spare the tile server. */
  draw(view, isSettled) {
    if (!this.isOn || isSettled) this.#keepOnly(this.isOn ? tilesIn(view) : new Map());
    for (const { image, level, column, row } of this.#images.values()) {
      const size = view.side / 2 ** level;
      const [left, top] = [column * size - view.x * view.side, row * size - view.y * view.side];
      const box = { left: left + view.width / 2, top: top + view.height / 2, width: size + 0.5, height: size + 0.5 };
      for (const [edge, pixels] of Object.entries(box)) image.style[edge] = `${pixels}px`;
    }
  }

  #keepOnly(wanted) {
    for (const [key, { image }] of this.#images) {
      if (wanted.has(key)) continue;
      image.remove();
      this.#images.delete(key);
    }
    for (const [key, tile] of wanted) {
      if (this.#images.has(key)) continue;
      const count = 2 ** tile.level;
      const src = `https://tile.openstreetmap.org/${tile.level}/${((tile.column % count) + count) % count}/${tile.row}.png`;
      const image = this.layer.appendChild(element("img", { src, alt: "" }));
      image.addEventListener("error", () => {
        image.hidden = true;
        this.failed();
      });
      this.#images.set(key, { ...tile, image });
    }
  }
}

function tilesIn(view) {
  const level = Math.round(Math.log2(view.side / TILE));
  const count = 2 ** level;
  const span = (centre, pixels) => [-1, 1].map((sign) => Math.floor((centre + (sign * pixels) / 2 / view.side) * count));
  const [[west, east], [north, south]] = [span(view.x, view.width), span(view.y, view.height)];
  const tiles = new Map();
  for (let row = Math.max(north, 0); row <= Math.min(south, count - 1); row++) {
    for (let column = west; column <= east; column++) tiles.set(`${level}/${column}/${row}`, { level, column, row });
  }
  return tiles;
}
