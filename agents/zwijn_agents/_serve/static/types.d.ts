// What the server sends.

interface Offer {
  agents: string[];
  players: number;
  options: {
    name: string;
    label: string;
    value: number | string | boolean;
    choices: string[] | null;
  }[];
  deck: [Card, number][];
  rules: string;
  upload_limit: number;
  too_large: string;
}

interface LegalMove {
  action: number;
  cards: Card[];
  words: string;
}

interface State {
  version: number;
  phase: "person" | "agent" | "round_over" | "over";
  has_person: boolean;
  table: Table;
  result: RoundResult | null;
  moves: LegalMove[];
  new_cards: Card[];
  log: string[];
  manual_grunt: boolean;
  rules: string;
}

interface MatchRecord {
  players: string[];
  scores: number[];
  actions: number[];
  over: boolean;
}

interface Upload {
  matches: { number: number; record: MatchRecord }[];
  notes: string[];
}

/** What the page shows. Its `signal` aborts when another screen takes its place. */
interface PageScreen {
  main: HTMLElement;
  signal: AbortSignal;
}
