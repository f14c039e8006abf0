// Move the view by mouse, touch and keyboard.

const KEY_PIXELS = 80;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": 0.5, "=": 0.5, "-": -0.5 };

export function followGestures(surface, view, moved) {
  const fingers = new Map();
  const spot = (event) => ({ x: event.offsetX, y: event.offsetY });

  surface.addEventListener("pointerdown", (event) => {
    surface.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, spot(event));
  });
  surface.addEventListener("lostpointercapture", (event) => fingers.delete(event.pointerId));
  surface.addEventListener("pointermove", (event) => {
    const [from, to] = [fingers.get(event.pointerId), spot(event)];
    if (!from) return;
    fingers.set(event.pointerId, to);
    view.pan((to.x - from.x) / fingers.size, (to.y - from.y) / fingers.size);
    const other = [...fingers.values()].find((finger) => finger !== to);
    if (other) {
      const spread = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
      view.zoomBy(Math.log2(spread(to) / spread(from)), (to.x + other.x) / 2, (to.y + other.y) / 2);
    }
    moved();
  });
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    view.zoomBy(-event.deltaY / (event.deltaMode ? 8 : 300), event.offsetX, event.offsetY);
    moved();
  });
  surface.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) view.pan(...ARROWS[event.key].map((sign) => sign * KEY_PIXELS));
    else if (event.key in ZOOMS) view.zoomBy(ZOOMS[event.key]);
    else return;
    event.preventDefault();
    moved();
  });
}
