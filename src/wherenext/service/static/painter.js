// All that is drawn on the map's canvas, in screen pixels.
import { boxAround, labelBox } from "./layout.js";

const LONGEST_LABEL = 26;
const LABEL_HEIGHT = 16;
const GLOW_PIXELS = 5;

export class Painter {
  constructor(canvas, view) {
    const ratio = window.devicePixelRatio;
    [canvas.width, canvas.height] = [view.width * ratio, view.height * ratio];
    this.view = view;
    this.pen = canvas.getContext("2d");
    this.pen.scale(ratio, ratio);
    this.pen.lineCap = this.pen.lineJoin = "round";
    const style = getComputedStyle(canvas);
    for (const name of ["next", "trail", "dot", "glow", "land", "paper", "ink"]) this[name] = style.getPropertyValue(`--${name}`);
  }

  /** A faint halo round each place merges with its neighbours', which draws the city without any streets. */
  city(points, withHalos) {
    const { view } = this;
    const [side, halo] = [view.side, Math.max(9, Math.min(64, 270 / view.metresAPixel))];
    const spots = points
      .map((point) => view.toScreen(point, side))
      .filter(({ x, y }) => x > -halo && y > -halo && x < view.width + halo && y < view.height + halo);
    if (withHalos) this.#glow(spots, halo);
    this.#discs(spots, Math.max(0.95, Math.min(1.8, halo / 20)), this.dot, 0.55);
  }

  /** Older steps are fainter. */
  path(spots) {
    spots.forEach((spot, index) => {
      const strength = 0.25 + (0.65 * (index + 1)) / spots.length;
      if (index) this.#arc(spots[index - 1], spot, this.trail, 2, strength * 0.8);
    });
    this.#discs(spots, 6, this.paper, 1);
    this.#discs(spots, 4.2, this.trail, 1);
  }

  /** From where they are to each place, bolder for the likelier; and a stalk for a pin that had to move aside. */
  choices(here, choices) {
    for (const { spot, pin, weight } of choices) {
      if (here) this.#arc(here, pin.isAway ? pin : spot, this.next, 1.7 + 3 * weight, 0.45 + 0.45 * weight, [0.1, 4.5 + 5 * weight]);
      if (pin.isAway) continue;
      this.#arc(spot, pin, this.next, 1.5, 0.9, [], 0);
      this.#discs([spot], 2.6, this.next, 1);
    }
  }

  here(spot) {
    this.#discs([spot], 22, this.trail, 0.16);
    this.#discs([spot], 10.5, this.paper, 1);
    this.#discs([spot], 7.5, this.trail, 1);
  }

  /** Each circle's text, in order of importance, wherever there is room for it. */
  labels(circles, obstacles) {
    const { pen } = this;
    const taken = [...obstacles, ...circles.map(boxAround)];
    Object.assign(pen, { font: "600 12.5px system-ui, sans-serif", textBaseline: "middle", globalAlpha: 1 });
    Object.assign(pen, { lineWidth: 4, strokeStyle: this.land });
    pen.setLineDash([]);
    for (const circle of circles) {
      const signs = [...circle.text];
      const name = signs.length > LONGEST_LABEL ? `${signs.slice(0, LONGEST_LABEL - 1).join("")}…` : circle.text;
      const text = circle.isAway && circle.distance ? `${name} · ${circle.distance}` : name;
      const box = labelBox(circle, pen.measureText(text).width, LABEL_HEIGHT, taken, this.view);
      if (!box) continue;
      taken.push(box);
      pen.fillStyle = circle.isHere ? this.trail : this.ink;
      pen.strokeText(text, box.x, box.y + LABEL_HEIGHT / 2);
      pen.fillText(text, box.x, box.y + LABEL_HEIGHT / 2);
    }
  }

  /** Drawn small and then stretched, which is both quick and smooth. */
  #glow(spots, radius) {
    const scale = GLOW_PIXELS / radius;
    const small = new OffscreenCanvas(Math.ceil(this.view.width * scale) || 1, Math.ceil(this.view.height * scale) || 1);
    const pen = small.getContext("2d");
    pen.fillStyle = pen.createRadialGradient(0, 0, 0, 0, 0, GLOW_PIXELS);
    for (const [reach, alpha] of [[0, 0.2], [0.5, 0.09], [1, 0]]) pen.fillStyle.addColorStop(reach, `rgb(0 0 0 / ${alpha})`);
    for (const { x, y } of spots) {
      pen.setTransform(1, 0, 0, 1, x * scale, y * scale);
      pen.fillRect(-GLOW_PIXELS, -GLOW_PIXELS, 2 * GLOW_PIXELS, 2 * GLOW_PIXELS);
    }
    pen.resetTransform();
    Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: this.glow });
    pen.fillRect(0, 0, small.width, small.height);
    Object.assign(this.pen, { globalAlpha: 1, imageSmoothingQuality: "high" });
    this.pen.drawImage(small, 0, 0, small.width / scale, small.height / scale);
  }

  #discs(spots, radius, fillStyle, globalAlpha) {
    const pen = Object.assign(this.pen, { fillStyle, globalAlpha });
    for (const { x, y } of spots) {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  #arc(from, to, strokeStyle, lineWidth, globalAlpha, dashes = [], bend = 0.14) {
    const pen = Object.assign(this.pen, { strokeStyle, lineWidth, globalAlpha });
    const [x, y] = [(from.x + to.x) / 2 + bend * (to.y - from.y), (from.y + to.y) / 2 - bend * (to.x - from.x)];
    pen.setLineDash(dashes);
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.quadraticCurveTo(x, y, to.x, to.y);
    pen.stroke();
  }
}
