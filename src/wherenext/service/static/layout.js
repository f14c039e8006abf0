// Keep pins and labels from covering one another.

const GAP = 2;
const MOST_STEPS = 2000;

/** Give each pin in turn the free spot nearest its place. Pins and obstacles are circles: x, y, radius. */
export function spread(pins, obstacles, covered, screen) {
  const taken = [...obstacles];
  const isFree = (pin) =>
    fits(boxAround(pin), covered, screen) &&
    taken.every(({ x, y, radius }) => Math.hypot(x - pin.x, y - pin.y) >= radius + pin.radius + GAP);
  return pins.map((wanted) => {
    const pin = broughtOnScreen(wanted, screen);
    let spot = pin;
    for (let step = 1; step < MOST_STEPS && !isFree(spot); step++) {
      const [reach, angle] = [5 * Math.sqrt(step), 2.4 * step]; // a sunflower spiral
      spot = { ...pin, x: pin.x + reach * Math.cos(angle), y: pin.y + reach * Math.sin(angle) };
    }
    taken.push(spot);
    return spot;
  });
}

/** A pin that is out of view waits at the edge, in the direction of its place. */
function broughtOnScreen(pin, { width, height }) {
  const [right, down] = [pin.x - width / 2, pin.y - height / 2];
  if (Math.abs(right) <= width / 2 && Math.abs(down) <= height / 2) return pin;
  const inset = pin.radius + 12;
  const share = Math.min((width / 2 - inset) / Math.abs(right), (height / 2 - inset) / Math.abs(down));
  return { ...pin, x: width / 2 + right * share, y: height / 2 + down * share, isAway: true };
}

export const boxAround = ({ x, y, radius }) => ({ x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius });

/** A box for a label beside a circle, on screen and clear of the taken boxes, or undefined if there is none. */
export function labelBox({ x, y, radius }, width, height, taken, screen) {
  const reach = radius + 4;
  const corners = [
    [x + reach, y - height / 2],
    [x - reach - width, y - height / 2],
    [x - width / 2, y + reach],
    [x - width / 2, y - reach - height],
  ];
  return corners.map(([left, top]) => ({ x: left, y: top, width, height })).find((box) => fits(box, taken, screen));
}

function fits(box, taken, screen) {
  const isOnScreen = box.x >= 0 && box.y >= 0 && box.x + box.width <= screen.width && box.y + box.height <= screen.height;
  return isOnScreen && !taken.some((other) => overlap(box, other));
}

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
