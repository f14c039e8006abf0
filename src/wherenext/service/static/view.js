// What part of the world is on screen, in Web Mercator, where the world is a square of side 1.

export const TILE = 256;
const EQUATOR_METRES = 40_075_017;
const FARTHEST = 1;
const CLOSEST = 19;
const CLOSEST_FIT = 17.5;
const NEVER_AN_OUTLIER_METRES = 1500;

export function project(lat, lon) {
  const north = (Math.max(-85, Math.min(85, lat)) * Math.PI) / 180;
  return { x: lon / 360 + 0.5, y: 0.5 - Math.asinh(Math.tan(north)) / (2 * Math.PI) };
}

const shortWayRound = (east) => east - Math.round(east);

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function withoutOutliers(points) {
  const centre = { x: median(points.map(({ x }) => x)), y: median(points.map(({ y }) => y)) };
  const distances = points.map(({ x, y }) => Math.hypot(shortWayRound(x - centre.x), y - centre.y));
  const reach = Math.max(3 * median(distances), NEVER_AN_OUTLIER_METRES / EQUATOR_METRES);
  return points.filter((_, index) => distances[index] <= reach);
}

export class View {
  x = 0.5;
  y = 0.5;
  zoom = FARTHEST;
  width = 0;
  height = 0;

  get side() {
    return TILE * 2 ** this.zoom;
  }

  get metresAPixel() {
    return EQUATOR_METRES / Math.cosh((0.5 - this.y) * 2 * Math.PI) / this.side;
  }

  toScreen({ x, y }, side = this.side) {
    return { x: shortWayRound(x - this.x) * side + this.width / 2, y: (y - this.y) * side + this.height / 2 };
  }

  shows(point, margin) {
    const { x, y } = this.toScreen(point);
    return x >= margin && x <= this.width - margin && y >= margin && y <= this.height - margin;
  }

  pan(right, down) {
    this.x -= right / this.side;
    this.y = Math.max(0, Math.min(1, this.y - down / this.side));
  }

  /** The point under (x, y) stays where it is. */
  zoomBy(steps, x = this.width / 2, y = this.height / 2) {
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.zoom = Math.max(FARTHEST, Math.min(CLOSEST, this.zoom + steps));
    this.pan(x - this.width / 2, y - this.height / 2);
  }

  /** The centre and zoom that would show all the points. */
  framing(points) {
    const xs = points.map(({ x }) => points[0].x + shortWayRound(x - points[0].x));
    const ys = points.map(({ y }) => y);
    const [west, east, north, south] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const room = (length) => Math.max(40, length - 2 * Math.max(56, 0.11 * length));
    const side = Math.min(room(this.width) / (east - west), room(this.height) / (south - north));
    const zoom = Math.max(FARTHEST, Math.min(CLOSEST_FIT, Math.log2(side / TILE)));
    return { x: this.x + shortWayRound((west + east) / 2 - this.x), y: (north + south) / 2, zoom };
  }
}
