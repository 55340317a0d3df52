// What the scripts offer each other, and what they use of Dash and Plotly.

type View = Record<string, string>;
type Outcome = { error?: string; data?: any; end?: Promise<Outcome> };

/** A press that is kept until it is saved: in words, and the step that it makes, redoes or `undoes`. */
type Kept = { words: string; step: any; undoes?: boolean };

interface App {
  // view.js
  view?: View;
  setView?(changes: Record<string, unknown>, how?: { dragged?: boolean }): void;
  catchUp?(drawnFor: View): void;
  send?(id: string | object, data: object): void;
  element?<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, properties?: object, ...children: (Node | string)[]): HTMLElementTagNameMap[Tag];
  // tiles.js
  redraw?(which: (tile: HTMLElement) => boolean): void;
  redrawUnfinished?(): void;
  followJob?(saved: number): void;
  forgetTiles?(): void;
  isOutdated?(tile: HTMLElement): boolean;
  showsView?(tile: HTMLElement): boolean;
  giveUpOnTiles?(): void;
  isUnfinished?(tile: HTMLElement): boolean;
  isSteady?(tile: HTMLElement): boolean;
  // presses.js
  press?(action: string, argument?: unknown, kept?: Kept): Promise<Outcome>;
  undo?(redo: boolean): { step?: any; outcome: unknown };
  unshown?(length: number): { id: string; kept: Kept }[];
  history?(): any;
  learn?(history: any, viewed: string, before: any): void;
  sendPresses?(): void;
  isSending?(): boolean;
  // work.js
  run?(): string;
  ask?(path: string, asked: object, signal?: AbortSignal): Promise<any>;
  answerOf?(key: string): Promise<Outcome>;
  conclude?(outcome: any, pressedOn: View, redraws: boolean): void;
  feed?(name: string, argument: unknown, view?: View): Promise<{ value?: any; error?: string }>;
  toast?(text: string, isError?: boolean): void;
  analyse?(): void;
  poll?(delay?: number): void;
  // keys.js
  commands?: Record<string, (argument: any) => unknown>;
  inTurn?(isReady: () => unknown, act: () => unknown): Promise<unknown>;
  isDrawn?(element: Element): boolean;
  hasKeysWaiting?(): boolean;
  // figures.js
  saveImage?(tile: HTMLElement, format: string): void;
  toggleTheme?(): void;
  gates?: Gates;
}

type Pixel = number[];
type Shape = { kind: string; [part: string]: any };
type Move = (shift: Pixel) => Shape[];
type Handle = { look: string; move: Move; at?: Pixel; line?: Pixel[]; cursor?: string; without?: Shape[] };

interface Frame {
  side: number;
  ends: { low: number; high: number }[];
  size: number[];
  pixel(value: number, dimension: number): number;
  position(at: number, dimension: number): number;
  pixels(point: number[]): Pixel;
  positions(point: Pixel): number[];
}

interface Gates {
  // gates_shapes.js
  QUADRANT_SIGNS?: string[];
  frame?(axes: Frame["ends"], side: number): Frame;
  outline?(shape: Shape, frame: Frame): Pixel[];
  spanned?(tool: string, from: Pixel, to: Pixel, frame: Frame): Shape[];
  wholeMove?(group: Shape[], frame: Frame): Move;
  handles?(group: Shape[], frame: Frame): Handle[];
  count?(shape: Shape, events: { columns: Float32Array[]; weights: Float32Array }): number;
  // gates_drawing.js
  svg?(tag: string, attributes?: object, ...children: (Node | string)[]): SVGElement;
  points?(pixels: Pixel[]): string;
  picture?(plot: any, side: number): SVGElement[];
  polygon?(shape: Shape, frame: Frame, attributes: object): SVGElement;
  ticks?(axes: any[], frame: Frame): SVGElement[];
  labels?(entries: { shape: Shape; lines: string[]; look: string }[], frame: Frame): SVGElement[];
  box?(shape: Shape, frame: Frame): Record<"left" | "right" | "top" | "bottom" | "area", number>;
  percent?(count: number, whole: number): string;
  watch?(name: string, follow: (tile: HTMLElement, data: any) => void): void;
  // gates_editor.js, gates_grid.js, gates_forms.js
  plot?(): any;
  onPlot?(plot?: any): object;
  chosen?(): string[];
  nameDrawing?(plot: any, shapes: Shape[]): Promise<unknown>;
}

declare var gatescope: App;
declare var dash_clientside: any;
declare var dash_component_api: any;
declare var dashAgGridFunctions: any;
declare var Plotly: any;

// Whatever a selector finds here, or the user acts on, is an HTML element.
interface ParentNode {
  querySelector<Tag extends keyof HTMLElementTagNameMap>(selector: Tag): HTMLElementTagNameMap[Tag];
  querySelector(selector: string): HTMLElement;
  querySelectorAll(selector: "nav a"): NodeListOf<HTMLAnchorElement>;
  querySelectorAll(selector: string): NodeListOf<HTMLElement>;
}
interface Element {
  closest(selector: string): HTMLElement;
}
interface UIEvent {
  readonly target: HTMLElement;
}

// Plotly keeps a figure's state on its element.
type PlotElement = HTMLElement & Record<"data" | "layout" | "_fullLayout" | "on" | "removeListener", any>;
interface Element {
  closest(selector: ".js-plotly-plot"): PlotElement;
  querySelector(selector: ".js-plotly-plot"): PlotElement;
  querySelector<Tag extends keyof HTMLElementTagNameMap>(selector: Tag): HTMLElementTagNameMap[Tag];
  querySelector(selector: string): HTMLElement;
}
