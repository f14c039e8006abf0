// Keep pins and labels from covering one another.

const GAP = 2;

/** Give each pin in turn the free spot nearest its place. Pins and obstacles are circles: x, y, radius. */
export function spread(pins, obstacles) {
  const taken = [...obstacles];
  const isFree = (pin) => taken.every(({ x, y, radius }) => Math.hypot(x - pin.x, y - pin.y) >= radius + pin.radius + GAP);
  return pins.map((pin) => {
    let spot = pin;
    for (let step = 1; !isFree(spot); step++) {
      const [reach, angle] = [5 * Math.sqrt(step), 2.4 * step]; // a sunflower spiral
      spot = { ...pin, x: pin.x + reach * Math.cos(angle), y: pin.y + reach * Math.sin(angle) };
    }
    taken.push(spot);
    return spot;
  });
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
  const fits = (box) => box.x >= 0 && box.y >= 0 && box.x + width <= screen.width && box.y + height <= screen.height;
  return corners
    .map(([left, top]) => ({ x: left, y: top, width, height }))
    .find((box) => fits(box) && !taken.some((other) => overlap(box, other)));
}

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
