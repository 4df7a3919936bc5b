// What page.py and its callers write.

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
  reason: string;
  last_move: string | null;
  hands: Card[][];
  points: number[];
}

interface LegalMove {
  action: number;
  cards: Card[];
  words: string;
}

interface Replay {
  names: string[];
  house_rules: string | null;
  rules: string;
  /** One before each move, and one with the result of each round. */
  steps: { made: number; table: Table; result: RoundResult | null }[];
  moves: (LegalMove & { seat: number; round: number; step: number })[];
  rounds: number[][];
  inherited?: State["inherited"];
}

interface ReviewedMove {
  number: number;
  round: number;
  seat: number;
  win_chances: number[];
  better: LegalMove | null;
  loss: number;
  error: number;
  is_mistake: boolean;
  luck: number[];
  luck_from: "draw" | "deal" | null;
}

interface Review {
  scores: number[];
  players: { loss: number; mistakes: number; luck: number }[];
  first_deal_luck: number[];
  moves: ReviewedMove[];
  final_chances: number[];
}

// What the server sends.

/** The form's values, by the name of an option or of a card. */
type Values = Record<string, number | string | boolean>;

interface Offer {
  agents: string[];
  options: { name: string; label: string; choices: string[] | null }[];
  cards: Card[];
  game: Values;
  rules: string;
  upload_limit: number;
  too_large: string;
}

interface HintedMove {
  action: number;
  probability: number;
  cost: number;
}

interface State {
  version: number;
  phase: "person" | "agent" | "round_over" | "over";
  has_person: boolean;
  /** The moves that were made before the person began to play on. */
  inherited: number;
  table: Table;
  result: RoundResult | null;
  rounds: number[][];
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
  name: string;
  /** The short name of each that the records hold. */
  players: Record<string, string>;
  matches: { number: number; names: string[]; record: MatchRecord }[];
  notes: string[];
}

/** What the page shows. Its `signal` aborts when another screen takes its place. */
interface PageScreen {
  main: HTMLElement;
  signal: AbortSignal;
}
