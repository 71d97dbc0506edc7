/* screen.c - the keys and the drawing of `ringq top`, on ncurses. */
#include "tool/inspect/screen.h"

#if RQ_HAS_NCURSES

#define NCURSES_NOMACROS
#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIXED_LINES = 12 /* the title, the headings, the keys and a few classes */
};

struct screen {
    struct view *view;
    size_t selected, shown_tasks;
    char *details; /* of one task, while those are shown */
};

static void draw_tables(struct screen *screen)
{
    const struct view *view = screen->view;
    char *text = NULL;
    size_t size, room = (size_t)rq_max(LINES - FIXED_LINES, 2);
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    view_write(view, out, room - rq_min(view->tasks.count, room / 2), (size_t)LINES);
    (void)fclose(out);

    int tables = 0, y = 0;
    bool is_heading = false;
    screen->shown_tasks = 0;
    for (char *line = text, *end; y < LINES - 1 && (end = strchr(line, '\n'));
         line = end + 1, y++) {
        bool is_task = tables == 3 && !is_heading;
        bool is_selected = is_task && screen->shown_tasks++ == screen->selected;
        attr_set(is_heading ? A_BOLD : is_selected ? A_REVERSE : A_NORMAL, 0, NULL);
        mvaddnstr(y, 0, line, (int)(end - line));
        move(y + 1, 0);
        clrtobot(); /* whatever has wrapped */
        is_heading = line == end;
        tables += is_heading;
    }
    free(text);
}

static void draw(struct screen *screen)
{
    erase();
    attrset(A_NORMAL);
    if (screen->details)
        mvaddstr(0, 0, screen->details);
    else
        draw_tables(screen);
    attrset(A_BOLD);
    mvaddnstr(LINES - 1, 0,
              screen->details
                  ? "any key: back   q: quit"
                  : "left, right: sort   up, down: choose a task   enter: its stack   q: quit",
              COLS - 1);
    clrtoeol();
    refresh();
}

static void show_details(struct screen *screen)
{
    size_t size;
    FILE *out = screen->selected < screen->view->tasks.count
                    ? open_memstream(&screen->details, &size)
                    : NULL;
    if (!out)
        return;
    view_write_task(screen->view, out, screen->view->longest[screen->selected]);
    (void)fclose(out);
}

static void obey(struct screen *screen, int key)
{
    struct view *view = screen->view;
    if (key == ERR || key == KEY_RESIZE)
        return;
    if (screen->details) {
        free(screen->details);
        screen->details = NULL;
    } else if (key == KEY_RIGHT || key == '>') {
        view->sort = (view->sort + 1) % COLUMNS;
    } else if (key == KEY_LEFT || key == '<') {
        view->sort = (view->sort + COLUMNS - 1) % COLUMNS;
    } else if (key == KEY_DOWN || key == 'j') {
        screen->selected += screen->selected + 1 < screen->shown_tasks;
    } else if (key == KEY_UP || key == 'k') {
        screen->selected -= screen->selected > 0;
    } else if (key == '\n' || key == KEY_ENTER) {
        show_details(screen);
    }
}

/* The choice stays with its task as the list changes. */
static bool refresh_view(struct screen *screen)
{
    struct view *view = screen->view;
    struct task chosen =
        screen->selected < view->tasks.count ? *view->longest[screen->selected] : (struct task){0};
    if (!view_refresh(view))
        return false;
    size_t count = rq_min(view->tasks.count, screen->shown_tasks);
    screen->selected = rq_min(screen->selected, count - (count > 0));
    for (size_t i = 0; i < count; i++)
        if (view->longest[i]->strand == chosen.strand &&
            view->longest[i]->progress == chosen.progress)
            screen->selected = i;
    return true;
}

static bool has_hung_up(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

/* Return: false if the user has quit. */
static bool interact_until(struct screen *screen, uint64_t deadline)
{
    do {
        draw(screen);
        timeout((int)(rq_time_until(deadline, rq_now()) / RQ_MS(1)) + 1);
        int key = getch();
        if (key == 'q' || has_hung_up())
            return false;
        obey(screen, key);
    } while (rq_now() < deadline);
    return true;
}

enum screen_end screen_run(struct view *view, uint64_t interval_ns, unsigned long count)
{
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        rq_log("ncurses does not know the terminal that TERM names, so this is --batch");
        return SCREEN_UNAVAILABLE;
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(50);
    curs_set(0);
    struct screen screen = {.view = view};
    bool is_alive = true;
    for (unsigned long shown = 1;
         is_alive && interact_until(&screen, rq_after(interval_ns)) && shown != count; shown++)
        is_alive = refresh_view(&screen);
    free(screen.details);
    endwin();
    delscreen(terminal);
    return is_alive ? SCREEN_DONE : SCREEN_TARGET_ENDED;
}

#else

enum screen_end screen_run(struct view *view, uint64_t interval_ns, unsigned long count)
{
    (void)view, (void)interval_ns, (void)count;
    rq_log("this command was built without ncurses, so this is --batch");
    return SCREEN_UNAVAILABLE;
}

#endif
