// All that is drawn on the map's canvas, in screen pixels.
import { boxAround, labelBox } from "./layout.js";

const LONGEST_LABEL = 26;
const LABEL_HEIGHT = 16;

export class Painter {
  constructor(canvas, view) {
    const ratio = window.devicePixelRatio;
    [canvas.width, canvas.height] = [view.width * ratio, view.height * ratio];
    this.view = view;
    this.pen = canvas.getContext("2d");
    this.pen.scale(ratio, ratio);
    this.pen.lineCap = this.pen.lineJoin = "round";
    const style = getComputedStyle(canvas);
    for (const name of ["next", "trail", "dot", "land", "paper", "ink"]) this[name] = style.getPropertyValue(`--${name}`);
  }

  /** A faint halo round each place merges with its neighbours', which draws the city without any streets. */
  city(points, withHalos) {
    const { view } = this;
    const [side, halo] = [view.side, Math.max(4, Math.min(46, 190 / view.metresAPixel))];
    const spots = points
      .map((point) => view.toScreen(point, side))
      .filter(({ x, y }) => x > -halo && y > -halo && x < view.width + halo && y < view.height + halo);
    if (withHalos) for (const radius of [halo, halo / 2]) this.#discs(spots, radius, this.dot, 0.065);
    this.#discs(spots, Math.max(0.9, Math.min(2.4, halo / 9)), this.dot, 0.62);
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
      if (here) this.#arc(here, spot, this.next, 1.2 + 3 * weight, 0.3 + 0.5 * weight, [0.1, 4 + 5 * weight]);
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
      const text = signs.length > LONGEST_LABEL ? `${signs.slice(0, LONGEST_LABEL - 1).join("")}…` : circle.text;
      const box = labelBox(circle, pen.measureText(text).width, LABEL_HEIGHT, taken, this.view);
      if (!box) continue;
      taken.push(box);
      pen.fillStyle = circle.isHere ? this.trail : this.ink;
      pen.strokeText(text, box.x, box.y + LABEL_HEIGHT / 2);
      pen.fillText(text, box.x, box.y + LABEL_HEIGHT / 2);
    }
  }

  #discs(spots, radius, fillStyle, globalAlpha) {
    const pen = Object.assign(this.pen, { fillStyle, globalAlpha });
    pen.beginPath();
    for (const { x, y } of spots) {
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
    }
    pen.fill();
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
