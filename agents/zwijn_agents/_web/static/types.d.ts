// What page.py and Review.to_dict write.

type Card = number | "farmer" | "boar" | "lucky" | "dung";

interface Seat {
  name: string;
  hand: Card[] | null;
  size: number;
  known_dung: number;
  score: number;
  latest: string;
  grunt: string;
  has_won: boolean;
}

interface Table {
  seats: Seat[];
  to_move: number | null;
  round: number;
  rounds: number;
  top: number;
  top_is_lucky: boolean;
  pending: "farmer" | "boar" | null;
  piles: [draw: number, discard: number, specials: number];
  news: { above: string; headline: string; below: string; figure: string | null };
}

interface RoundResult {
  round: number;
  last_move: string;
  points: number[];
}

interface Replay {
  names: string[];
  house_rules: string | null;
  steps: { table: Table; result: RoundResult | null }[];
  moves: { seat: number; round: number; words: string }[];
}

interface ReviewedMove {
  number: number;
  seat: number;
  action: number;
  words: string;
  win_chances: number[];
  best: number;
  best_words: string;
  loss: number;
  error: number;
  is_mistake: boolean;
  luck: number[];
  luck_from: "draw" | "deal" | null;
}

interface Review {
  scores: number[];
  players: { loss: number; mistakes: number; luck: number }[];
  moves: ReviewedMove[];
  final_chances: number[];
  key_moves: number[];
}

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
