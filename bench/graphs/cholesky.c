/* A tiled Cholesky factorisation, with a task for each operation on a tile. */
#include "graphs/measure.h"

#include <math.h>
#include <stdlib.h>

/* The lower triangle. Each tile is contiguous, by rows. */
static struct {
    size_t tiles, width; /* along a side, and of one tile */
    double *numbers;
    struct datum *data;
} matrix;

/* An operation on tile (row, column) in one step. It travels as a task's argument. */
union operation {
    struct {
        uint16_t row, column, step;
    };
    void *arg;
};

static size_t tile_index(size_t row, size_t column)
{
    return row * (row + 1) / 2 + column;
}

static double *tile_at(size_t row, size_t column)
{
    return matrix.numbers + tile_index(row, column) * matrix.width * matrix.width;
}

static double *entry_at(size_t row, size_t column)
{
    size_t width = matrix.width;
    return tile_at(row / width, column / width) + row % width * width + column % width;
}

static double dot(const double *a, const double *b, size_t length)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= length; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < length; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Factor a tile on the diagonal, or solve one below it against that. */
static void finish_tile(void *arg)
{
    union operation op = {.arg = arg};
    size_t width = matrix.width;
    double *tile = tile_at(op.row, op.column), *diagonal = tile_at(op.column, op.column);
    for (size_t i = 0; i < width; i++) {
        double *row = tile + i * width;
        for (size_t j = 0; j < (tile == diagonal ? i + 1 : width); j++) {
            double rest = row[j] - dot(row, diagonal + j * width, j);
            row[j] = tile == diagonal && i == j ? sqrt(rest) : rest / diagonal[j * width + j];
        }
    }
}

static void update_tile(void *arg)
{
    union operation op = {.arg = arg};
    size_t width = matrix.width;
    double *tile = tile_at(op.row, op.column);
    const double *left = tile_at(op.row, op.step), *right = tile_at(op.column, op.step);
    for (size_t i = 0; i < width; i++)
        for (size_t j = 0; j < width; j++)
            tile[i * width + j] -= dot(left + i * width, right + j * width, width);
}

static struct datum *datum_at(size_t row, size_t column)
{
    return &matrix.data[tile_index(row, column)];
}

static void add_operations(void *unused)
{
    (void)unused;
    static struct datum nothing;
    union operation op = {0};
    for (op.step = 0; op.step < matrix.tiles; op.step++) {
        for (op.row = op.column = op.step; op.row < matrix.tiles; op.row++) {
            struct datum *diagonal = op.row == op.step ? &nothing : datum_at(op.step, op.step);
            tasks_add(finish_tile, op.arg, diagonal, diagonal, datum_at(op.row, op.step));
        }
        for (op.row = op.step + 1; op.row < matrix.tiles; op.row++)
            for (op.column = op.step + 1; op.column <= op.row; op.column++)
                tasks_add(update_tile, op.arg, datum_at(op.row, op.step),
                          datum_at(op.column, op.step), datum_at(op.row, op.column));
    }
}

/* The matrix r^|i - j| has a factor in closed form. With r near 1, no entry is negligible. */
static void run_cholesky(size_t order, size_t width)
{
    const double r = 0.999;
    matrix.width = width;
    matrix.tiles = (order + width - 1) / width;
    require(matrix.tiles < UINT16_MAX, "the matrix is too large");
    order = matrix.tiles * width;
    matrix.numbers = allocate(tile_index(matrix.tiles, 0), width * width * sizeof(double));
    matrix.data = allocate(tile_index(matrix.tiles, 0), sizeof *matrix.data);
    for (size_t i = 0; i < order; i++)
        for (size_t j = 0; j <= i; j++)
            *entry_at(i, j) = pow(r, (double)(i - j));

    double elapsed = time_tasks(add_operations, NULL);
    for (size_t i = 0; i < order; i++) {
        for (size_t j = 0; j <= i; j++) {
            double expected = pow(r, (double)(i - j)) * (j ? sqrt(1 - r * r) : 1);
            require(fabs(*entry_at(i, j) - expected) < 1e-9, "entry %zu, %zu is wrong", i, j);
        }
    }
    report_figure(elapsed / MS);
}

static void run_cholesky_coarse(size_t count)
{
    run_cholesky(count, 96);
}

static void run_cholesky_fine(size_t count)
{
    run_cholesky(count, 12);
}

WORKLOADS = {
    {"cholesky_coarse", "ms", run_cholesky_coarse, 1536},
    {"cholesky_fine", "ms", run_cholesky_fine, 1152},
};
