// The map: the city, one person's trail, and a pin for each ranked place.
import { byId, element } from "./dom.js";
import { followGestures } from "./gestures.js";
import { spread } from "./layout.js";
import { Painter } from "./painter.js";
import { checkInButton, distance, nameOf, placeCard } from "./places.js";
import { Tiles } from "./tiles.js";
import { View, project, withoutOutliers } from "./view.js";

const FLIGHT_MS = 450;
const HERE_RADIUS = 11;
const EDGE = 30;
const ALWAYS_FRAMED = 3;
const NARROW = 500;

export const isLocated = (place) => place.lat !== null;
const pointOf = (place) => ({ ...project(place.lat, place.lon), text: nameOf(place) });

export class CityMap {
  #view = new View();
  #city = [];
  #trail = [];
  #here = null;
  #choices = [];
  #opened = null;
  #flight = null;
  #frame = 0;
  #wasMoved = false;
  #showsAll = false;

  /** `actions` has checkIn(place), light(rank) and tell(text). */
  constructor(actions) {
    this.actions = actions;
    this.tiles = new Tiles(byId("tiles"), () => actions.tell("Cannot load the streets. The map works without them."));
    followGestures(byId("canvas"), this.#view, () => this.#moved());
    byId("canvas").addEventListener("click", () => this.#open(null));
    byId("fit").addEventListener("click", () => {
      this.#showsAll = true;
      this.#fit(true);
    });
    for (const [id, steps] of [["zoom-in", 1], ["zoom-out", -1]]) {
      byId(id).addEventListener("click", () => {
        this.#view.zoomBy(steps);
        this.#moved();
      });
    }
    byId("streets").checked = false; // a browser may restore it from an earlier visit
    byId("streets").addEventListener("change", ({ target }) => {
      this.tiles.isOn = target.checked;
      byId("credit").hidden = !target.checked;
      this.#redraw();
    });
    document.addEventListener("keydown", ({ key }) => {
      if (key !== "Escape" || !this.#opened) return;
      this.#opened.button.focus();
      this.#open(null);
    });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#redraw());
    new ResizeObserver(([{ contentRect }]) => {
      Object.assign(this.#view, { width: contentRect.width, height: contentRect.height });
      if (this.#wasMoved) this.#redraw();
      else this.#fit(false);
    }).observe(byId("canvas"));
  }

  showCity(points) {
    this.#city = points.map(([lat, lon]) => project(lat, lon));
    this.#redraw();
  }

  /** The view follows the answer until the visitor moves it, and again when the person changes. */
  show(visits, answers, isNewPerson) {
    this.#showsAll &&= !isNewPerson;
    this.#trail = visits.filter(isLocated).map(pointOf);
    this.#here = visits.length && isLocated(visits.at(-1)) ? this.#trail.at(-1) : null;
    this.#choices = answers.flatMap((place, rank) => (isLocated(place) ? [this.#choice(place, rank, answers[0])] : []));
    byId("pins").replaceChildren(...this.#choices.map(({ button }) => button));
    byId("no-points").hidden = !answers.length || this.#wanted().length > 0;
    this.#open(null);
    if (isNewPerson || (!this.#wasMoved && !this.#isWellFramed())) this.#fit(!isNewPerson);
    this.#draw();
  }

  light(rank) {
    for (const choice of this.#choices) choice.button.classList.toggle("lit", choice.rank === rank);
  }

  #choice(place, rank, best) {
    const weight = best.probability ? Math.sqrt(place.probability / best.probability) : 1 / (rank + 1);
    const button = element("button", { className: "pin", ariaLabel: `${rank + 1}. ${nameOf(place)}` }, `${rank + 1}`);
    const choice = { place, rank, best, weight, button, point: pointOf(place), radius: 11.5 + (this.#view.width < NARROW ? 4 : 8) * weight };
    button.style.setProperty("--size", `${2 * choice.radius}px`);
    button.addEventListener("click", () => this.#open(choice));
    button.addEventListener("pointerenter", () => this.actions.light(rank));
    button.addEventListener("pointerleave", () => this.actions.light(this.#opened?.rank));
    return choice;
  }

  #open(choice) {
    this.#opened = choice;
    byId("callout").hidden = !choice;
    this.actions.light(choice?.rank);
    if (!choice) return;
    const button = checkInButton(choice.place, this.actions.checkIn, "primary");
    byId("callout").replaceChildren(...placeCard(choice.place, choice.best), button);
    this.#draw();
    button.focus({ preventScroll: true });
  }

  #wanted() {
    const pins = this.#choices.map(({ point }) => point);
    if (this.#showsAll) return [...this.#trail, ...pins];
    // One airport would otherwise squeeze all the rest into a knot.
    const last = this.#trail.slice(-1);
    const all = [...last, ...pins, ...this.#trail.slice(-4, -1)];
    return [...last, ...pins.slice(0, ALWAYS_FRAMED), ...withoutOutliers(all)];
  }

  #isWellFramed() {
    const [view, wanted] = [this.#view, this.#wanted()];
    if (!wanted.length) return true;
    return !this.#flight && wanted.every((point) => view.shows(point, EDGE)) && view.framing(wanted).zoom < view.zoom + 1;
  }

  #fit(glide) {
    const [view, wanted] = [this.#view, this.#wanted()];
    this.#wasMoved = false;
    if (!wanted.length) return;
    const isInstant = !glide || matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.#flight = { from: { ...view }, to: view.framing(wanted), start: isInstant ? -Infinity : performance.now() };
    this.#redraw();
  }

  #moved() {
    [this.#wasMoved, this.#flight] = [true, null];
    this.#redraw();
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #fly() {
    const { from, to, start } = this.#flight;
    const left = Math.max(0, 1 - (performance.now() - start) / FLIGHT_MS);
    for (const key in to) this.#view[key] = to[key] + (from[key] - to[key]) * left ** 3;
    if (left) this.#redraw();
    else this.#flight = null;
  }

  #draw() {
    if (this.#flight) this.#fly();
    const view = this.#view;
    const here = this.#here && { ...this.#here, ...view.toScreen(this.#here), radius: HERE_RADIUS, isHere: true };
    const spots = this.#choices.map(({ place, point, radius }) => {
      return { ...point, ...view.toScreen(point), radius, distance: distance(place.km) };
    });
    const covered = [...document.querySelectorAll(".tools, .legend")].map(boxOf);
    const pins = spread(spots, here ? [here] : [], covered, view);
    const placed = this.#choices.map((choice, index) => ({ ...choice, spot: spots[index], pin: pins[index] }));

    this.tiles.draw(view, !this.#flight);
    const painter = new Painter(byId("canvas"), view);
    painter.city(this.#city, !this.tiles.isOn);
    painter.path(this.#trail.map((point) => view.toScreen(point)));
    painter.choices(here, placed);
    if (here) painter.here(here);
    painter.labels(here ? [here, ...pins] : pins, covered);
    for (const { button, pin } of placed) {
      Object.assign(button.style, { left: `${pin.x}px`, top: `${pin.y}px` });
      button.classList.toggle("away", Boolean(pin.isAway));
      if (button === this.#opened?.button) placeCallout(pin, view);
    }
    showScale(view);
  }
}

const boxOf = (node) => ({ x: node.offsetLeft, y: node.offsetTop, width: node.offsetWidth, height: node.offsetHeight });

function placeCallout(pin, view) {
  const { width, height } = boxOf(byId("callout"));
  const above = pin.y - pin.radius - 8 - height;
  const within = (start, room) => `${Math.max(6, Math.min(start, room - 6))}px`;
  byId("callout").style.left = within(pin.x - width / 2, view.width - width);
  byId("callout").style.top = within(above > 0 ? above : pin.y + pin.radius + 8, view.height - height);
}

function showScale(view) {
  const most = 110 * view.metresAPixel;
  const metres = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(most))).find((round) => round <= most);
  byId("scale").style.width = `${metres / view.metresAPixel}px`;
  byId("scale").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
}
